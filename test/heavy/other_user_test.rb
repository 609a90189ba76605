# frozen_string_literal: true

require "test_helper"
require "support/listening"
require "etc"

# Only root can be two users at once.
class OtherUserTest < GvlTest
  include Listening

  # Without root, the whole file runs again through sudo.
  exec "sudo", "-n", "--preserve-env", RbConfig.ruby, *$LOAD_PATH.map { |dir| "-I#{dir}" }, __FILE__, *ARGV unless Process.euid.zero?

  def setup
    File.chmod(0o755, scratch)
  end

  def nobody = Etc.getpwnam("nobody")

  # The block's value, or its error's class, as text.
  def as_nobody
    IO.popen("-") do |child|
      next child.read if child

      Process::GID.change_privilege(nobody.gid)
      Process::UID.change_privilege(nobody.uid)
      $stdout.syswrite(yield)
    rescue SystemCallError => error
      $stdout.syswrite(error.class.name)
    ensure
      exit! unless child
    end
  end

  def test_the_folder_keeps_another_user_out_and_so_does_the_listener
    run = listening do |child|
      assert_equal "Errno::EACCES", as_nobody { connect(child.pid).read }

      File.chmod(0o777, sockets, File.join(sockets, "#{child.pid}.sock"))
      assert_equal "error it serves only its own user (uid 0)\n", as_nobody { connect(child.pid).read }
    end
    assert_empty run.output
  end

  def test_a_folder_of_another_user_is_used_by_neither_side
    Dir.mkdir(sockets, 0o700)
    File.chown(nobody.uid, nobody.gid, sockets)
    run = listening do |child|
      assert_empty Dir.children(sockets)
      assert_refuses(/belongs to another user/, "attach", child.pid)
    end
    assert_match(/\Agvl-tracing: process \d+ is not listening: .* belongs to another user.*\n\z/, run.output)
  end
end
