# frozen_string_literal: true

require "test_helper"
require "support/listening"

# The commands top, attach and dump, given the pid of a master whose workers come and go.
class ClusterTest < GvlTest
  include Listening

  LISTEN = 'GvlTracing.listen; GvlTracing.flight_recorder("dumps")'

  # The master starts a worker for each file "start.NAME", and writes its pid to "NAME.pid". TERM makes a worker exit.
  def cluster(*names, master: LISTEN, worker: "", &)
    code = <<~RUBY
      #{master}
      Thread.new do
        loop do
          Dir["start.*"].each do |file|
            File.delete(file)
            name = file.delete_prefix("start.")
            Process.detach(fork do
              #{worker}
              serve(name)
              File.write("\#{name}.new", Process.pid)
              File.rename("\#{name}.new", "\#{name}.pid")
              sleep
            end)
          end
          sleep 0.01
        end
      end
    RUBY
    listening(code, env: {}) { |run| yield run, *names.map { |name| start_worker(run, name) } }
  end

  def start_worker(run, name)
    signal(run, "start.#{name}")
    eventually { File.exist?(run.path("#{name}.pid")) }
    File.read(run.path("#{name}.pid")).to_i
  end

  def report(name = "out.json") = gvl_tracing("report", name, "--json").json

  def pids_in(name = "out.json") = report(name)[:processes].map { _1[:pid] }.sort

  def await_traces(count) = eventually { Dir.glob("#{scratch}/.*.tmp").count { File.size?(_1) } >= count }

  def test_dump_and_attach_cover_the_workers_and_no_other_process
    listening do |_stranger|
      cluster("a", "b") do |run, *workers|
        [["dump"], ["attach", "--seconds", "0.3"]].each do |command|
          assert_empty gvl_tracing(*command, run.pid, "-o", "out.json.gz").err
          assert_equal [run.pid, *workers].sort, pids_in("out.json.gz")
          assert_empty ["GET /a", "GET /b"] - report("out.json.gz")[:spans].map { _1[:name] }

          gvl_tracing(*command, run.pid, "--no-workers", "-o", "alone.json")
          assert_equal [run.pid], pids_in("alone.json")
        end
        assert_equal [300.0] * 3, report("out.json.gz")[:processes].map { _1[:duration_ms] }
        assert_empty Dir.glob(".*.tmp", base: scratch)
      end
    end
  end

  def test_attach_follows_the_workers_of_a_master_that_does_not_listen
    cluster("a", master: "", worker: LISTEN) do |run, first|
      errors = File.join(scratch, "err.txt")
      command = spawn(socket_env, *COMMAND, "attach", run.pid.to_s, "--seconds", "600", "-o", "out.json", chdir: scratch, err: errors)
      await_traces(1)
      Process.kill(:TERM, first)
      eventually { Dir.empty?(sockets) }
      killed, last = %w[b c].map { |name| start_worker(run, name) }
      await_traces(3)
      Process.kill(:KILL, killed)
      Process.kill(:INT, command)

      assert_predicate Process.wait2(command).last, :success?, File.read(errors)
      assert_equal "gvl-tracing: process #{killed} went away, so its part is cut short\n", File.read(errors)
      assert_equal [first, killed, last].sort, pids_in
    end
  end

  def test_a_stopped_worker_is_named_and_the_others_are_fetched
    cluster("a", "b") do |run, stopped, other|
      Process.kill(:STOP, stopped)
      assert_match(/^gvl-tracing: process #{stopped} did not answer/, gvl_tracing("dump", run.pid, "--timeout", "2", "-o", "out.json").err)
      assert_equal [run.pid, other].sort, pids_in
    end
  end

  def test_top_follows_workers_and_goes_on_without_a_stopped_one
    cluster("a", "b") do |run, first, second|
      IO.popen([socket_env, *COMMAND, "top", run.pid.to_s, "--interval", "200ms"], encoding: "UTF-8") do |top|
        await_page = ->(*patterns) { eventually { top.gets("\nProcess ").then { |page| patterns.all? { page.match?(_1) } } } }
        await_page.call(/#{run.pid} and 2 workers/, %r{GET /a}, %r{GET /b})
        Process.kill(:KILL, first)
        await_page.call(/and 1 worker at/)
        start_worker(run, "c")
        await_page.call(/and 2 workers/, %r{GET /c})
        Process.kill(:STOP, second)
        await_page.call(/and 1 worker at/, /^Left out: process #{second} is late/, %r{GET /c})
        Process.kill(:CONT, second)
        await_page.call(/and 2 workers/, %r{GET /b})
      ensure
        Process.kill(:INT, top.pid)
        top.read
      end
    end
  end
end
