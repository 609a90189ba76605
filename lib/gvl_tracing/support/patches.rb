# frozen_string_literal: true

module GvlTracing
  # Wraps Ruby's own methods, where Ruby has no hook.
  #
  # The wrapper takes the original's place in its class. A prepended module would not do: a later `alias_method` or
  # `method(...)` would pick up the wrapper, whose `super` then leads back to the program's new method for ever.
  module Patches
    @installed = {}

    class << self
      # Wraps each of `owner`'s methods that `wrappers` defines, once. A wrapper calls the original as the private
      # method `gvl_tracing_NAME`.
      def install(owner, wrappers)
        return if @installed[[owner, wrappers]]

        Interrupts.deferred do
          wrappers.instance_methods.each { |name| wrap(owner, name, wrappers.instance_method(name)) }
          @installed[[owner, wrappers]] = true
        end
      end

      private

      # Threads may race here. Each finds the original before it looks for a saved one, so none can save a wrapper.
      def wrap(owner, name, wrapper)
        original = own_method(owner, name) or return
        saved_name = :"gvl_tracing_#{name}"
        return if owner.method_defined?(saved_name, false) || owner.private_method_defined?(saved_name, false)

        was_private = owner.private_method_defined?(name)
        owner.define_method(saved_name, original)
        owner.__send__(:private, saved_name)
        owner.define_method(name, wrapper)
        owner.__send__(:private, name) if was_private
      end

      # Passes over the modules that others have prepended, which stay outside the wrapper.
      def own_method(owner, name)
        return unless owner.method_defined?(name) || owner.private_method_defined?(name)

        method = owner.instance_method(name) #: UnboundMethod?
        method = method.super_method while method && method.owner != owner
        method
      end
    end
  end
  private_constant :Patches
end
