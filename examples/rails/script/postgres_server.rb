# frozen_string_literal: true

require "etc"
require "tmpdir"

# A PostgreSQL cluster in a temporary folder. It listens only on a Unix socket in that folder.
class PostgresServer
  Error = Class.new(StandardError)

  BOOT_SECONDS = 120

  # Yields the folder, which clients give as the host. Returns once the server has exited and the folder is gone.
  def self.run(&) = Dir.mktmpdir("postgres") { |folder| new(folder).run(&) }

  def initialize(folder)
    @folder = folder
    @log = File.join(folder, "log")
    @user = Etc.getpwnam("nobody") if Process.euid.zero? # PostgreSQL refuses to run as root.
  end

  def run
    File.chown(@user.uid, @user.gid, @folder) if @user
    created = start("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=shop").value
    raise Error, "initdb failed:\n#{File.read(@log)}" unless created.success?

    @postgres = start("postgres", "-k", @folder, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off")
    await_readiness
    yield @folder
  ensure
    stop if @postgres
  end

  private

  # Debian keeps the server's programs off the PATH.
  def path_of(program) = Dir["/usr/lib/postgresql/*/bin/#{program}"].max_by { |path| path[/\d+/].to_i } || program

  def start(program, *arguments)
    user = @user ? {uid: @user.uid, gid: @user.gid} : {}
    Process.detach(spawn(path_of(program), "-D", "data", *arguments, :chdir => @folder, [:out, :err] => [@log, "w"], **user))
  rescue Errno::ENOENT
    raise Error, "PostgreSQL's #{program} was not found: run `apt install postgresql` or `brew install postgresql`."
  end

  def await_readiness
    (BOOT_SECONDS * 20).times do
      return if File.read(@log).include?("ready to accept connections")
      break if @postgres.join(0.05)
    end
    raise Error, "PostgreSQL did not start:\n#{File.read(@log)}"
  end

  # On SIGINT PostgreSQL ends its sessions, and does not wait for their clients.
  def stop
    Process.kill(:INT, @postgres.pid) if @postgres.alive?
    Process.kill(:KILL, @postgres.pid) unless @postgres.join(BOOT_SECONDS)
  end
end
