# frozen_string_literal: true

module GvlTracing
  # The gem's version.
  VERSION = "2.0.0"
end
