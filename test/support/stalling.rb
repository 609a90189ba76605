# frozen_string_literal: true

require "open3"
require "tmpdir"

# Gives a child Ruby a stall of exact length. One of Ruby's own calls, sized by a trial, can come out at half the
# length or double, as the machine's speed swings.
module Stalling
  class << self
    # Code that defines Hog.keep_gvl.
    def require_hog = "require #{File.join(folder, "hog").dump}"

    # Where the extension is built. It is removed after a run of Minitest.
    def folder = @folder ||= build

    # Code that defines what stalls.rb does too.
    def require_helpers = "#{require_hog}; require #{File.join(__dir__, "stalls.rb").dump}"

    private

    def build
      folder = Dir.mktmpdir("gvl-hog")
      Minitest.after_run { FileUtils.rm_rf(folder) }
      [[RbConfig.ruby, File.join(__dir__, "hog/extconf.rb")], ["make"]].each do |command|
        output, status = Open3.capture2e(*command, chdir: folder)
        raise "the hog could not be built:\n#{output}" unless status.success?
      end
      folder
    end
  end
end
