# frozen_string_literal: true

require_relative "support/package/gems"

desc "Write the source gem and the precompiled gems to pkg/, or only those named in GEMS"
task :package do
  known = ["source", *Package::PLATFORMS.keys]
  names = ENV.fetch("GEMS", "").split
  unknown = names - known
  abort "There is no gem for #{unknown.join(", ")}. Choose from #{known.join(", ")}." if unknown.any?

  (names.empty? ? known : names).each do |name|
    puts "Wrote #{(name == "source") ? Package.source_gem : Package.precompiled_gem(name)}"
  end
end
