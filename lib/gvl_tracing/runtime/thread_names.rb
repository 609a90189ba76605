# frozen_string_literal: true

module GvlTracing
  # Tells the recording what each thread is called. Any Ractor may run this code.
  module ThreadNames
    # Renaming a thread fires no event.
    module Renaming
      def name=(name)
        self.gvl_tracing_name = name
        ThreadNames.record_name(self) if Native.recording?
        name
      end
    end

    PATCHES = Patches.new(Thread, Renaming)

    # Where a library's files are: in an installed gem, in the standard library, or else under some `lib`.
    # /var/lib holds applications.
    LIBRARY_PATHS = [
      %r{.*/gems/([\w.-]+?)-(?:\d[\w.-]*|\h{12})/}n,
      %r{.*(?<!/var)/lib/(?:ruby/(?:\w+_ruby/)?\d[\w.+]*/)?([\w-]+)}n
    ].freeze

    class << self
      def follow_renaming = PATCHES.install

      # A new thread calls this before its block, which is also a time to look for pools. One that was killed at birth still gets its name.
      def record_name(thread)
        Interrupts.deferred do
          Pools.watch
          label = label_of(thread)
          Native.name_thread(thread, label) if label
        end
      end

      # Calls Thread's method. A subclass's own version could do anything, such as raise until `initialize` has ended.
      def builtin(thread, method, *arguments) = Thread.instance_method(method).bind_call(thread, *arguments)

      private

      def label_of(thread)
        name = builtin(thread, :name)
        return name || "Main Thread" if thread.equal?(Thread.main) && Native.main_ractor?

        birthplace = birthplace_of(thread, name)
        return name unless birthplace

        library = library_of(birthplace) unless name&.b&.start_with?("gvl-tracing ") # Our own say whose they are.
        label = name || File.basename(birthplace)
        library ? "#{label} from #{library}" : label
      end

      # Only Thread#to_s says where the thread's block is: `#<Thread:0x00007f@name /app/job.rb:12 run>`.
      def birthplace_of(thread, name)
        description = builtin(thread, :to_s).b.sub(/\A.*?:0x\h+(?=[ @])/n, "")
        description = description.delete_prefix("@#{name.b}") if name
        description[/ (.+:\d+) [\w ]+>\z/mn, 1]
      rescue Own[EncodingError]
        nil
      end

      def library_of(path) = LIBRARY_PATHS.filter_map { |pattern| path[pattern, 1] }.first
    end

    Native.namer = self
  end
end
