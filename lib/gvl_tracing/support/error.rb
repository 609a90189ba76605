# frozen_string_literal: true

module GvlTracing
  # Raised when the gem is used out of turn, as by a second {GvlTracing.start}.
  class Error < RuntimeError
  end
end
