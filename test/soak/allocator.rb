# frozen_string_literal: true

require "fiddle/import"

# Asks glibc's malloc what the process really holds. Resident size alone does not tell: Ruby 4.0 takes a megabyte from
# malloc for each thread's stack, malloc keeps that room once it is free, and later allocations touch ever more of it.
module Allocator
  extend Fiddle::Importer

  AVAILABLE = RUBY_PLATFORM.include?("linux") && !RUBY_PLATFORM.include?("musl")
  REPORT_BYTES = 1 << 20

  if AVAILABLE
    dlload Fiddle::Handle::DEFAULT
    extern "int malloc_trim(size_t)"
    extern "int malloc_info(int, void *)"
    extern "void *fmemopen(void *, size_t, const char *)"
    extern "int fclose(void *)"
  end

  class << self
    def release_free_pages = malloc_trim(0)

    def allocated_kb
      totals = report.rpartition("</heap>").last
      size = ->(type) { Integer(totals[/type="#{type}"[^>]* size="(\d+)"/, 1]) }
      (size["current"] + size["mmap"] - size["fast"] - size["rest"]) / 1024
    end

    private

    # Not mallinfo2, which returns a struct: Fiddle cannot take one.
    def report
      @buffer ||= Fiddle::Pointer.malloc(REPORT_BYTES, Fiddle::RUBY_FREE)
      stream = fmemopen(@buffer, REPORT_BYTES, "w")
      malloc_info(0, stream)
      fclose(stream)
      @buffer.to_s
    end
  end
end
