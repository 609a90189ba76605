# frozen_string_literal: true

require "io/console"
require "open3"
require "pty"
require "rbconfig"
require_relative "scripted_trace"

# Runs the real `gvl-tracing` command in a GvlTest's scratch folder.
module CommandLine
  # The command needs no gem, and starts a third sooner without RubyGems.
  COMMAND = [RbConfig.ruby, "-w", "--disable-gems", File.expand_path("../../exe/gvl-tracing", __dir__)].freeze
  # The developer's own settings must neither change a result nor send anything anywhere.
  NEUTRAL = ENV.keys.grep(/\A(OTEL_|NO_COLOR\z|https?_proxy\z)/i).to_h { |name| [name, nil] }.freeze

  Result = Struct.new(:out, :err, :status) do
    def json = JSON.parse(out, symbolize_names: true)
  end

  def gvl_tracing(*arguments, status: 0, env: {}, stdin: "")
    out, err, ended = Open3.capture3(NEUTRAL.merge(env), *COMMAND, *arguments, chdir: scratch, stdin_data: stdin, binmode: true)
    result = Result.new(out.force_encoding("UTF-8"), err.force_encoding("UTF-8"), ended.exitstatus)
    assert_equal status, result.status, result.err if status
    result
  end

  # All that it wrote to a terminal. A block is given the terminal first.
  def on_terminal(*arguments, env: {}, columns: 100)
    screen = "".b
    PTY.open do |terminal, device|
      device.winsize = [24, columns]
      pid = spawn(NEUTRAL.merge("TERM" => "xterm", **env), *COMMAND, *arguments, :chdir => scratch, [:in, :out, :err] => device)
      device.close
      yield terminal, screen if block_given?
      loop { screen << terminal.readpartial(4096) }
    rescue Errno::EIO, EOFError
      Process.wait(pid)
    end
    screen.force_encoding("UTF-8")
  end

  # One line on standard error, and nothing on standard output.
  def assert_refuses(pattern, *arguments, status: 1, **options)
    result = gvl_tracing(*arguments, status:, **options)
    assert_match(/\Agvl-tracing: .*#{pattern}.*\n\z/, result.err)
    assert_empty result.out
    result
  end

  def scripted(name = "trace.json", **options, &script) = ScriptedTrace.write(File.join(scratch, name), **options, &script)
end
