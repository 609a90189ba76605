# frozen_string_literal: true

# The quick Ruby tests, and the parts of them that the second tier repeats under other conditions.
module QuickTests
  ALL = Dir["test/*_test.rb"].freeze

  def self.named(names) = names.map { |name| ALL.find { _1 == "test/#{name}_test.rb" } || abort("No quick test is named #{name}.") }

  # The backends differ only in how the hooks are switched on and off.
  OF_HOOKS = named(%w[api backend exit fork gc measure probes reasons span truth vm_states]).freeze

  # These take long, and reach no C that the others do not.
  OF_RUBY_ALONE = named(%w[diff_command diff_gate differential export_sending findings minitest_hooks run view_command]).freeze
end
