# frozen_string_literal: true

require_relative "lib/gvl_tracing/version"

Gem::Specification.new do |spec|
  spec.name = "gvl-timeline"
  spec.version = GvlTracing::VERSION
  spec.authors = ["The gvl-timeline contributors"]
  spec.license = "MIT"
  spec.summary = "See what every Ruby thread did with the GVL, and who made whom wait"
  spec.description = "Records each thread's use of CRuby's Global VM Lock as a timeline that Perfetto opens. " \
    "A drop-in for the gvl-tracing gem."
  spec.metadata = {"rubygems_mfa_required" => "true"}
  spec.required_ruby_version = [">= 3.2", "< 4.1.a"] # The "a" keeps out the previews of 4.1 too.
  spec.requirements = ["jansson and zlib, with their headers"]

  # Globs, not `git ls-files`, so that a source archive builds too. Built libraries match none of them.
  # sig/ stays out: it declares stand-ins for Rails and other gems, which would join a user's own signatures.
  spec.files = Dir.glob(%w[CHANGELOG.md LICENSE README.md docs/*.{md,png} examples/*.rb examples/bpftrace/*.bt exe/*
    examples/prometheus/*.yml ext/**/*.{c,h,rb,txt} lib/**/*.{rb,css,js}], base: __dir__)
  spec.bindir = "exe"
  spec.executables = spec.files.grep(%r{\Aexe/}) { |path| File.basename(path) }
  spec.extensions = ["ext/gvl_tracing/extconf.rb"]
end
