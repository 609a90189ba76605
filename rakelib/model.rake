# frozen_string_literal: true

require_relative "support/build"

namespace :test do
  desc "Check every interleaving of the ring's protocol with Spin"
  task :model do
    model = File.expand_path("test/model/ring.pml")
    FileUtils.mkdir_p("tmp/model")
    report = Dir.chdir("tmp/model") do
      Build.quietly("spin", "-a", model)
      Build.quietly("cc", "-O1", "-w", "-DSAFETY", "pan.c", "-o", "pan")
      Build.quietly("./pan", "-n")
    end

    # The verifier exits with 0 whatever it finds, and even when it gives up.
    abort report if !report.include?("errors: 0") || report.match?(/not completed|too small/)
    puts "The ring's model holds in #{report[/(\S+) states, stored/, 1]} states."
  end

  task heavy: :model
end
