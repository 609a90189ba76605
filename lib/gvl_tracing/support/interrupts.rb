# frozen_string_literal: true

module GvlTracing
  # An interrupt is what Thread#raise, Thread#kill, a timeout or a signal sends into a thread. It is the program's, so
  # the gem may defer one but never rescue it. ext/gvl_tracing/cruby/interrupts.h explains how one is recognized.
  module Interrupts
    # Made ahead of time: before Ruby 3.4, hashing the key would itself let a pending kill through.
    NEVER = {Object => :never}.compare_by_identity.freeze

    # Stands in for a class that comes with a backtrace or keywords, which each Ruby uses in its own way.
    class Source
      def initialize(source)
        @source = source
      end

      def exception(...) = Native.mark_interrupt(@source.exception(...))
    end

    # For Thread and Fiber.
    module Raising
      def raise(*arguments, **options)
        marked = Interrupts.marked(arguments, options)
        Native.before_interrupt(self)
        gvl_tracing_raise(*marked, **options)
      end
    end

    # For Thread, on Ruby 3.2, where these wake a lock's waiter just as a release does. Other Ractors could not call
    # methods that were made from a block.
    module Waking
      %i[kill terminate exit wakeup run].each do |name|
        class_eval <<~RUBY, __FILE__, __LINE__ + 1
          def #{name}
            Native.before_interrupt(self)
            gvl_tracing_#{name}
          end
        RUBY
      end
    end

    # The same, for Thread.kill.
    module Killing
      def kill(thread)
        Native.before_interrupt(thread)
        gvl_tracing_kill(thread)
      end
    end

    PATCHES = [
      Patches.new(Thread, Raising), Patches.new(Fiber, Raising),
      *([Patches.new(Thread, Waking), Patches.new(Thread.singleton_class, Killing)] if RUBY_VERSION < "3.3")
    ].freeze

    # Net::HTTP and its kin send this into their own thread, so it is a failure of the code that is connecting.
    OWN_TIMEOUT = "Net::OpenTimeout"

    @watching = false

    class << self
      # Holds interrupts back until the block ends, except for what a trap handler raises. The block must run none of
      # the program's code.
      def deferred(&) = Thread.handle_interrupt(NEVER, &)

      # Interrupts are recognized from the first call on.
      def watch
        return if @watching || !Native.main_ractor?

        PATCHES.each(&:install)
        Native.watch_interrupts
        @watching = true
      end

      # Arguments of `raise` that make the same exception, but marked. Wrong ones are left for Ruby to refuse.
      def marked(arguments, options)
        source, *rest = arguments.empty? ? [""] : arguments
        message = String.try_convert(source)
        only_message = message && rest.empty? && (options.empty? || RUBY_VERSION >= "4")
        return [Native.mark_interrupt(RuntimeError.new(message))] if only_message
        return [Native.mark_interrupt(source.frozen? ? source.dup : source), *rest] if Exception === source
        return arguments if !defined?(source.exception) || (Class === source && source.name == OWN_TIMEOUT)
        return [Native.mark_interrupt(source.exception(*rest))] if rest.size <= 1 && options.empty?

        [Source.new(source), *rest]
      end
    end
  end

  # What every `rescue` in the traced program's threads must name: `rescue Own[SystemCallError]` matches that class,
  # unless the exception is an interrupt. `Own[]` matches whatever faulty code raises.
  class Own < Module
    FAILURES = [StandardError, ScriptError, SystemStackError].freeze

    def self.[](*classes) = new(classes.empty? ? FAILURES : classes)

    def initialize(classes)
      super()
      @classes = classes
    end

    def ===(error) = @classes.any? { |klass| klass === error } && !Native.interrupt?(error)
  end
end
