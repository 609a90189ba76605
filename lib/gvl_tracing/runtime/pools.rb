# frozen_string_literal: true

module GvlTracing
  # Tells the recording who has a pool's connections, and who is getting one. The thread hook sees the waits themselves.
  #
  # Ruby says nothing when a library is loaded. So they are looked for as a recording, a thread, a request or a job begins.
  module Pools
    # Active Record keeps a connection with its borrower, and any thread may check it in.
    module ActiveRecordPool
      def checkout(...)
        return gvl_tracing_checkout(...) unless Native.recording?

        begin
          Native.enter_pool(__id__, @gvl_tracing_name ||= Pools.name_of_records(self), size)
          connection = gvl_tracing_checkout(...)
        ensure
          Pools.leave(connection)
        end
      end

      def checkin(connection)
        Pools.take_back(self, connection)
        gvl_tracing_checkin(connection)
      end

      def remove(connection)
        Pools.take_back(self, connection)
        gvl_tracing_remove(connection)
      end
    end

    # Every statement goes through `log`.
    module ActiveRecordAdapter
      def log(...)
        lease = @gvl_tracing_lease or return gvl_tracing_log(...)
        began = Clock.nanoseconds
        begin
          gvl_tracing_log(...)
        ensure
          lease.used += Clock.nanoseconds - began
        end
      end
    end

    # The connection_pool gem keeps a connection in its fiber's variables, and counts nested checkouts there.
    module GemPool
      def checkout(...)
        return gvl_tracing_checkout(...) if !Native.recording? || Thread.current[@key]

        begin
          Native.enter_pool(__id__, Pools.name_of_stack(@available), size)
          connection = gvl_tracing_checkout(...)
        ensure
          Native.leave_pool(connection)
        end
      end

      def checkin(**options)
        is_last = options[:force] || Thread.current[@key_count] == 1
        Native.return_connection(__id__, nil, nil) if is_last
        gvl_tracing_checkin(**options)
      end
    end

    # `borrower` is from Native.leave_pool, and `used` is the nanoseconds spent in statements.
    Lease = Struct.new(:borrower, :used)

    @unwrapped = {
      %i[ActiveRecord ConnectionAdapters ConnectionPool] => ActiveRecordPool,
      %i[ActiveRecord ConnectionAdapters AbstractAdapter] => ActiveRecordAdapter,
      %i[ConnectionPool] => GemPool
    }

    class << self
      # It loads nothing. Threads may race here, so the table is replaced and never changed, and a class may come twice.
      def watch
        return unless Native.main_ractor?

        @unwrapped.each do |path, wrappers|
          owner = loaded(path)
          next unless has_all?(owner, wrappers)
          next if wrappers == GemPool && !owner.const_defined?(:TimedStack, false) # Another class of that name.

          Patches.new(owner, wrappers).install_once
          @unwrapped = @unwrapped.except(path)
        end
      end

      # A connection that a test has pinned is checked out again and again.
      def leave(connection)
        borrower = Native.leave_pool(connection && !connection.instance_variable_get(:@gvl_tracing_lease))
        connection.instance_variable_set(:@gvl_tracing_lease, Lease.new(borrower, 0)) if borrower
      end

      def take_back(pool, connection)
        lease = connection.instance_variable_get(:@gvl_tracing_lease) or return
        connection.instance_variable_set(:@gvl_tracing_lease, nil)
        Native.return_connection(pool.__id__, lease.borrower, lease.used)
      end

      # Before Active Record 6.1, a pool has no `db_config`.
      def name_of_records(pool)
        pool.respond_to?(:db_config) ? UTF8.of(%(Active Record pool "#{pool.db_config.name}")) : "Active Record pool"
      end

      # The gem's pools have no names, so this gives the line of the block that makes the connections. It is kept on the
      # pool's stack of connections, since the pool itself may be frozen.
      def name_of_stack(stack)
        stack.instance_variable_get(:@gvl_tracing_name) || begin
          path, line = stack.instance_variable_get(:@create_block)&.source_location
          name = path ? "ConnectionPool at #{UTF8.relative(path, Metadata.root.to_s)}:#{line}" : "ConnectionPool"
          stack.frozen? ? name : stack.instance_variable_set(:@gvl_tracing_name, name)
        end
      end

      private

      def loaded(path)
        path.reduce(Object) do |outer, name|
          break unless outer.is_a?(Module) && outer.const_defined?(name, false) && !outer.autoload?(name, false)

          outer.const_get(name, false)
        end
      end

      # Another thread may be half-way through the class's file.
      def has_all?(owner, wrappers)
        owner.is_a?(Class) && !owner.frozen? &&
          wrappers.instance_methods.all? { |name| owner.method_defined?(name) || owner.private_method_defined?(name) }
      end
    end
  end
end
