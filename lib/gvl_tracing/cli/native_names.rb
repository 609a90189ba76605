# frozen_string_literal: true

module GvlTracing
  module CLI
    # The option that says where else native code's names may be found.
    class NativeNames
      attr_reader :debug_folders

      def initialize
        @debug_folders = []
      end

      def define_options(parser)
        parser.on("--debug-dir DIR", "Also look in DIR for native code's debug files, by build id") do |folder|
          @debug_folders << (File.directory?(folder) ? folder : Values.refuse(folder, "a folder"))
        end
      end

      def add_to(data)
        require_relative "../report/native/native_profile"
        NativeProfile.add_to(data, debug_folders:)
      end
    end
  end
end
