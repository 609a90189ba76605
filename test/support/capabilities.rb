# frozen_string_literal: true

# What only Linux lets the gem or its tests do. A test that needs one of these says so, and is left out elsewhere.
#
# The system decides, and not the extension, so that on Linux a feature that is broken fails its tests.
module Capabilities
  OF_GEM = {
    cpu_quota: "tell that a cgroup's quota throttled it",
    cpu_timers: "signal a thread on its CPU clock",
    helper_processes: "read a stalled thread's stack from a helper process",
    native_stacks: "take native stacks",
    probes: "have USDT probes and patch points",
    system_call_names: "tell which system call a thread is blocked in"
  }.freeze
  OF_TESTS = {cpu_affinity: "pin a process to a CPU"}.freeze
  ALL = {**OF_GEM, **OF_TESTS}.freeze

  # `rake test:as_macos` sets the variable, for an extension that lacks what OF_GEM lists.
  MISSING = (RUBY_PLATFORM.include?("linux") ? (OF_GEM.keys if ENV.key?("AS_MACOS")).to_a : ALL.keys).freeze

  def can?(capability) = ALL.fetch(capability) && !MISSING.include?(capability)

  def needs(capability) = can?(capability) || skip("only Linux can #{ALL[capability]}")
end
