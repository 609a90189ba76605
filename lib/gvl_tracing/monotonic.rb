module GvlTracing
  Monotonic = Clock
  private_constant :Monotonic
end
