# frozen_string_literal: true

module GvlTracing
  # Wraps some of Ruby's own methods, where Ruby has no hook. A wrapper calls what it replaced as the private method
  # `gvl_tracing_NAME`.
  #
  # The wrapper takes the original's place in its class. A prepended module would not do: a later `alias_method` or
  # `method(...)` would pick up the wrapper, whose `super` then leads back to the program's new method for ever.
  class Patches
    # Each method of `wrappers` will wrap `owner`'s of the same name. Nothing changes until `install`.
    def initialize(owner, wrappers)
      @owner = owner
      @wrappers = wrappers
      @at_load = wrappers.instance_methods.to_h { |name| [name, own_method(name)] }
    end

    # It may be repeated, and then replaces a wrapper that went when a test's stub was undone.
    def install = Interrupts.deferred { @at_load.each_key { |name| wrap(name) } }

    # For a class that other Patches may have wrapped with the same methods, even as these were made.
    def install_once = (install if @at_load.keys.none? { |name| wrapped?(name) })

    private

    # Threads may race here. Each finds the current method before it looks for a saved one, so none saves a wrapper.
    def wrap(name)
      current = own_method(name) or return
      saved_name = :"gvl_tracing_#{name}"
      return if wrapped?(name) && current != @at_load[name]

      was_private = @owner.private_method_defined?(name)
      @owner.define_method(saved_name, current)
      @owner.__send__(:private, saved_name)
      @owner.define_method(name, @wrappers.instance_method(name))
      @owner.__send__(:private, name) if was_private
    end

    def wrapped?(name)
      @owner.method_defined?(:"gvl_tracing_#{name}", false) || @owner.private_method_defined?(:"gvl_tracing_#{name}", false)
    end

    # Passes over the modules that others have prepended, which stay outside the wrapper.
    def own_method(name)
      return unless @owner.method_defined?(name) || @owner.private_method_defined?(name)

      method = @owner.instance_method(name) #: UnboundMethod?
      method = method.super_method while method && method.owner != @owner
      method
    end
  end
end
