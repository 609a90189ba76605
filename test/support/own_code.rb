# frozen_string_literal: true

# For scenarios: looks at the extension's machine code, as it is in memory.
module OwnCode
  PR_SET_MDWE = 65

  class << self
    # The offsets of the bytes that differ from the library's file.
    def changes
      range, _, offset, _, _, path = File.foreach("/proc/self/maps", chomp: true).grep(%r{ r-xp .*/native\.so$}).first.split(" ", 6)
      from, to = range.split("-").map(&:hex)
      in_file = File.binread(path, to - from, offset.hex)
      in_memory = File.open("/proc/self/mem", "rb") { |memory| memory.pread(in_file.size, from) }
      (in_memory == in_file) ? [] : (0...in_file.size).reject { |at| in_memory.getbyte(at) == in_file.getbyte(at) }
    end

    # Sets the kernel's policy that code may not be written, for good. Returns false before Linux 6.3.
    def forbid_changes
      verbose, $VERBOSE = $VERBOSE, nil
      syscall(RUBY_PLATFORM.start_with?("x86_64") ? 157 : 167, PR_SET_MDWE, 1, 0, 0, 0).zero?
    rescue Errno::EINVAL
      false
    ensure
      $VERBOSE = verbose
    end
  end
end
