# frozen_string_literal: true

# Under M:N threads, Ruby can free a thread that is still switching away for the last time. On a busy machine, about one
# run in twelve of this script dies of SIGSEGV on Ruby 4.0.6. See docs/limits.md.
#
#   RUBY_MN_THREADS=1 ruby test/cruby_faults/mn_thread_churn.rb
150.times { Array.new(20) { Thread.new {} }.each(&:join) }
