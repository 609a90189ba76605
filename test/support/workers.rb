# frozen_string_literal: true

# Real traces of a process and its forked workers, which contend in spans.
module Workers
  PROGRAM = <<~RUBY
    def work(label)
      %w[hog victim].map do |role|
        Thread.new do
          Thread.current.name = "\#{role} of \#{label}"
          3.times do |turn|
            GvlTracing.span(role, attributes: {turn:}) { (role == "hog") ? Array.new(50_000) { rand }.sort : sleep(0.002) }
          end
        end
      end.each(&:join)
    end
    workers = %w[a b].map { |label| fork { work(label) } }
    work("parent")
    workers.each { |pid| Process.wait(pid) }
  RUBY

  def traces_of_workers
    run = scenario(%(GvlTracing.start("out.json")\n#{PROGRAM}))
    Dir[run.path("out*.json")].tap { |paths| assert_equal 3, paths.size }
  end
end
