# frozen_string_literal: true

# The quick Ruby tests, and the parts of them that the second tier repeats under other conditions.
module QuickTests
  ALL = Dir["test/*_test.rb"].freeze

  def self.named(names) = names.map { |name| ALL.find { _1 == "test/#{name}_test.rb" } || abort("No quick test is named #{name}.") }

  # The backends differ only in how the hooks are switched on and off.
  OF_HOOKS = named(%w[api backend exit fork gc measure probes reasons span truth vm_states]).freeze

  # These take long, and reach no C that the others do not.
  OF_RUBY_ALONE = named(%w[diff_command diff_gate differential export_sending findings minitest_hooks run view_command]).freeze

  # These only read traces or the source, or call nothing that differs between systems.
  OF_ANY_SYSTEM = named(%w[benchmark callers dump_report explain_command export_command guard layers merge_command metrics_totals
    on_span output_file predict_command public_surface report_command report_loader report_page report_view retention scale
    span_footprint supported_rubies terminal thread_names trace_source]).freeze
end
