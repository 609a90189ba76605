# frozen_string_literal: true

module GvlTracing
  # A named address, which reads like a frame of Ruby's. Without a `symbol`, `method_name` is "library+0x1a40".
  # `inlines` are the frames that were inlined into this one here, innermost first.
  NativeFrame = Data.define(:method_name, :path, :line, :symbol, :library, :address, :inlined, :inlines)
end
