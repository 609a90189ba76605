# frozen_string_literal: true

# Small programs that do what real ones do to threads, forks, signals and the heap. Each prints what it saw.
module OrdinaryPrograms
  # A conservative GC may keep a few objects that are garbage.
  def self.with_garbage(code) = <<~RUBY
    class Job; end
    def compute = 100_000.times { |number| number * number }
    waiter = Thread.new { loop { sleep 0.001 } }
    Thread.new { 40.times { #{code} } }.join
    waiter.kill.join
    3.times { GC.start }
    p few_alive: ObjectSpace.each_object(Job).count < 5
  RUBY

  ALL = {
    joins_all_threads: <<~RUBY,
      Thread.new { sleep 0.02 }
      (Thread.list - [Thread.current]).each(&:join).each(&:value)
      p Thread.list.size, ThreadGroup::Default.list.size
    RUBY
    kills_and_interrupts_other_threads: <<~RUBY,
      p (Thread.list - [Thread.current]).each { |thread| thread.raise(Interrupt) }.each(&:kill).size
    RUBY
    deadlocks: <<~RUBY,
      begin
        Queue.new.pop
      rescue Exception => error
        puts error.message[/No live threads left/]
      end
    RUBY
    wraps_methods: <<~RUBY,
      class << Process
        alias_method :old_fork, :_fork
        def _fork = old_fork.tap { |pid| puts :aliased if pid.positive? }
      end
      inner = Process.method(:_fork)
      Process.singleton_class.remove_method(:_fork)
      Process.define_singleton_method(:_fork) { inner.call.tap { |pid| puts :captured if pid.positive? } }
      Process.singleton_class.prepend(Module.new { def _fork = super.tap { |pid| puts :prepended if pid.positive? } })
      class Thread
        alias_method :old_name=, :name=
        def name=(name)
          self.old_name = name.upcase
        end
      end
      Thread.current.name = "main"
      $stdout.sync = true
      Process.wait(fork {})
      p Thread.current.name, $?.success?
    RUBY
    freezes_its_thread_group: "ThreadGroup::Default.freeze; exit 3",
    forks_in_a_frozen_thread_group: "ThreadGroup::Default.freeze; Process.wait(fork { puts :child }); p $?.exitstatus",
    encloses_its_thread_group: "group = ThreadGroup.new.add(Thread.current).enclose; Process.wait(fork { p group.list.size })",
    exits_in_steps: "at_exit { puts 1; at_exit { puts 2 } }; at_exit { p $!.status }; exit 3",
    dies_of_a_signal: 'Process.kill("TERM", $$); sleep',
    execs: '$stdout.sync = true; exec("./missing") rescue p $!; exec({"WORD" => "bye"}, "echo $WORD; exit 4")',
    raises_into_threads_and_fibers: <<~RUBY,
      Thread.report_on_exception = false
      keyed = Class.new(StandardError) { def initialize(key: nil) = super("key \#{key}") }
      [[], ["text"], [IOError], [IOError, "text"], [IOError.new("made"), "other", ["here:1"]], [keyed], [1], ["a", "b"]].each do |arguments|
        thread = Thread.new { sleep }
        Thread.pass until thread.stop?
        fiber = Fiber.new { Fiber.yield }.tap(&:resume)
        [-> { thread.raise(*arguments) && nil || thread.join }, -> { fiber.raise(*arguments) }].each do |send|
          send.call
        rescue => error
          p [error.class.name, error.message, error.cause, error.instance_variables, error.backtrace.include?("here:1")]
        end
      end
    RUBY
    aborts_on_exception: <<~RUBY,
      Thread.abort_on_exception = true
      Thread.report_on_exception = false
      begin
        Thread.new { raise "boom" }
        sleep
      rescue => error
        p error
      end
    RUBY
    closes_every_descriptor: <<~RUBY,
      (3..255).each { |fd| IO.for_fd(fd).close rescue nil }
      File.open("mine", "w") { |file| file.syswrite("mine") && sleep(0.1) }
      p File.read("mine")
    RUBY
    works_in_a_trap: <<~RUBY,
      done = Queue.new
      trap("USR1") { Thread.new {}.name = "x"; done << Process.wait2(fork { exit!(5) }).last.exitstatus }
      Process.kill("USR1", $$)
      p done.pop
    RUBY
    captures_children: <<~RUBY,
      p system({"RUBYLIB" => "lib"}, RbConfig.ruby, "--disable-gems", "-e", "exit 0")
      Dir.mkdir("folder")
      p IO.popen([RbConfig.ruby, "-rgvl-tracing", "-e", "print 1"], chdir: "folder", err: [:child, :out], &:read)
      reader, writer = IO.pipe
      Process.wait(fork { $stderr.reopen(writer) })
      Process.wait(fork { $stderr.reopen(writer) && exec("true") })
      writer.close
      p reader.read
    RUBY
    overflows_its_stack: 'def dive = GvlTracing.span("deep") { dive }; begin; dive; rescue SystemStackError; puts :rescued; end',
    drops_singleton_objects: with_garbage("job = Job.new; def job.work = compute; job.work"),
    drops_spans_and_fibers: with_garbage('job = Job.new; Fiber.new { GvlTracing.span("s", attributes: {job:}) { Fiber.yield job } }.resume'),
    drops_threads_and_errors: with_garbage("Thread.new(Job.new) { |job| Thread.current[:job] = job; job.missing rescue compute }.join")
  }.freeze
end
