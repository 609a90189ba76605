# frozen_string_literal: true

require_relative "socket_folder"
require_relative "../support/utf8"

module GvlTracing
  # The commands' end of the socket of a listening process. Nothing here waits without a limit.
  class Connection
    # The process is gone, or has no socket.
    class NotListening < Error
    end

    TRACE_END = "\n]\n"
    CHUNK_BYTES = 256 * 1024
    ANSWER_BYTES = 1024
    QUIET_SECONDS = 2
    BUSY = "it may be stopped, or stuck writing a trace to a stalled disk"

    # Yields once the process has accepted the request.
    def self.open(pid, request, timeout:)
      connection = new(pid, timeout)
      connection.ask(request)
      yield connection
    ensure
      connection&.close
    end

    def initialize(pid, timeout)
      @pid = pid
      @timeout = timeout
      @folder = SocketFolder.new
      @socket = Socket.new(:UNIX, :STREAM)
      @unread = "".b
    end

    def ask(request)
      connect
      send_request(request)
      answer = read_answer
      raise Error, "process #{@pid} refused: #{UTF8.of(answer.delete_prefix("error "))}" unless answer == "ok"
    end

    # Copies one trace, and returns its last line; nil if the connection ended first. `quiet` is how many seconds the
    # process may have nothing to say.
    def copy_trace(out, quiet: 0.0)
      tail = "".b
      loop do
        chunk = @unread.empty? ? receive(quiet + @timeout) : @unread
        return unless chunk

        text = tail + chunk
        ending = text.index(TRACE_END)
        size = ending ? ending + TRACE_END.size - tail.size : chunk.size
        out.write(chunk.byteslice(0, size))
        @unread = chunk.byteslice(size..).to_s
        return text.byteslice(0, ending).to_s[/.*\z/] if ending

        tail = text.byteslice(-ANSWER_BYTES..) || text
      end
    end

    # Asks the process to complete the trace now. A trap handler may call it.
    def request_stop
      @socket.shutdown(Socket::SHUT_WR)
    rescue IOError, SystemCallError
      nil
    end

    def close = @socket.close

    private

    def connect
      @folder.check
      @socket.connect_nonblock(@folder.address_of(@pid))
      servers_uid, = @socket.getpeereid
      raise Error, "#{@folder.socket_of(@pid)} is served by another user" unless servers_uid == Process.euid
    rescue Errno::ENOENT, Errno::ECONNREFUSED, Errno::ENOTSOCK
      raise NotListening, @folder.alive?(@pid) ? how_to_listen : "there is no process #{@pid}"
    rescue Errno::EAGAIN
      raise Error, "process #{@pid} takes no connections: #{BUSY}"
    end

    def how_to_listen
      "process #{@pid} is not listening in #{@folder.path}: start it with GVL_TRACING_LISTEN=1 and " \
        "`require \"gvl-tracing\"`, or call GvlTracing.listen in it, and run this command as the same user"
    end

    # A process that refuses at once has hung up already, and its reason can still be read.
    def send_request(request)
      @socket.write("gvl-tracing 1 #{request}\n")
    rescue Errno::EPIPE, Errno::ECONNRESET
      nil
    end

    def read_answer
      waited = (@timeout <= QUIET_SECONDS || @socket.wait_readable(QUIET_SECONDS)) ? 0 : QUIET_SECONDS
      Warnings.say "still waiting for process #{@pid}: #{BUSY}" if waited.positive?
      until @unread.include?("\n") || @unread.size > ANSWER_BYTES
        @unread << (receive(@timeout - waited) or raise Error, "process #{@pid} hung up without an answer")
      end
      answer, _, @unread = @unread.partition("\n")
      answer
    end

    def receive(seconds)
      return @socket.readpartial(CHUNK_BYTES) if @socket.wait_readable(seconds.to_f)

      raise Error, "process #{@pid} did not answer within #{format("%g", @timeout)} s: #{BUSY}"
    rescue EOFError, Errno::ECONNRESET
      nil
    end
  end
end
