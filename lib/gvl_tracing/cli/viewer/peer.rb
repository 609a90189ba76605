# frozen_string_literal: true

module GvlTracing
  module Viewer
    # Tells whose the other end of a loopback connection is. The address of a trace is no secret from other users, who
    # can read it in the browser's arguments.
    module Peer
      SOCKET_TABLES = %w[/proc/net/tcp /proc/net/tcp6].freeze
      MACOS_LSOF = "/usr/sbin/lsof"
      IPV4_IN_IPV6 = ("\0".b * 10 + "\xFF\xFF".b).freeze

      class << self
        # False also when the owner cannot be learned.
        def trusted?(socket)
          return listed_by_lsof?(socket) unless File.readable?(SOCKET_TABLES.fetch(0))

          owner = owner_in_tables(socket)
          return trusted_uids.include?(owner) if owner

          # Under WSL the browser is a Windows program, whose socket Linux may not list.
          ENV.key?("WSL_DISTRO_NAME")
        end

        private

        # Root can read the file anyway, and relays connections into virtual machines. Under sudo, the browser is still
        # that of the user who asked.
        def trusted_uids
          sudoer = ENV["SUDO_UID"]&.to_i if Process.euid.zero?
          [Process.euid, 0, sudoer].compact.uniq
        end

        def owner_in_tables(socket)
          theirs = spellings(socket.remote_address)
          ours = spellings(socket.local_address)
          SOCKET_TABLES.select { |table| File.readable?(table) }.each do |table|
            File.foreach(table) do |line|
              local, remote, uid, inode = line.split.values_at(1, 2, 7, 9)
              next if inode == "0" # No process has the socket any more, and the table then gives it to root.

              return uid.to_i if theirs.include?(local.to_s) && ours.include?(remote.to_s)
            end
          end
          nil
        end

        # The tables print an address as 32-bit words in the machine's byte order.
        def spellings(address)
          ipv4 = address.ip_address.split(".").map(&:to_i).pack("C4")
          [ipv4, IPV4_IN_IPV6 + ipv4].map do |bytes|
            words = bytes.unpack("L*").map { |word| format("%08X", word) }
            format("%s:%04X", words.join, address.ip_port)
          end
        end

        def listed_by_lsof?(socket)
          theirs = socket.remote_address.inspect_sockaddr
          ours = socket.local_address.inspect_sockaddr
          lsof = File.executable?(MACOS_LSOF) ? MACOS_LSOF : "lsof"
          command = [lsof, "-nPw", "-Fn", "-a", "-u", trusted_uids.join(","), "-iTCP:#{socket.remote_address.ip_port}"]
          IO.popen(command, err: File::NULL, &:read).lines(chomp: true).include?("n#{theirs}->#{ours}")
        rescue Errno::ENOENT
          false
        end
      end
    end
  end
end
