# frozen_string_literal: true

# What the calling process holds, for finding leaks.
Footprint = Struct.new(:resident_kb, :descriptors, :tracer_threads, :thread_objects) do
  def self.take
    2.times { GC.start }
    new(resident_kb, Dir.children("/dev/fd").size, tracer_threads, ObjectSpace.each_object(Thread).count)
  end

  def self.resident_kb
    Integer(File.exist?("/proc/self/status") ? File.read("/proc/self/status")[/VmRSS:\s*(\d+)/, 1] : `ps -o rss= -p #{Process.pid}`)
  end

  # Ruby keeps idle OS threads of its own for a while, so only the tracer's are counted. Linux alone lists them.
  def self.tracer_threads
    Dir["/proc/self/task/*/comm"].count do |file|
      File.read(file) == "gvl-timeline\n"
    rescue Errno::ENOENT, Errno::ESRCH
      false
    end
  end

  # AddressSanitizer holds freed memory back.
  def self.memory_is_telling? = !ENV.key?("ASAN_OPTIONS")

  def -(other) = self.class.new(*to_a.zip(other.to_a).map { |after, before| after - before })
end
