# frozen_string_literal: true

module GvlTracing
  # What to call a report's threads and culprits, for a reader.
  class Naming
    # A text from the traced program, inside a sentence. A renderer may shorten it or set it apart. `type` is :path for
    # a method, whose end says the most; :location for a "file:line", which is of use only whole; and otherwise :name.
    Name = Data.define(:text, :type)

    WAITS = {
      queue: "waiting for a free thread", gvl: "waiting for the GVL", lock: "waiting for a lock", pool: "waiting for a connection"
    }.freeze
    PARTS = WAITS.merge(running: "running", gc: "collecting garbage", io: "in I/O", sleep: "asleep", other: "waiting for something else").freeze

    def initialize(data)
      @with_pid = data.processes.size > 1
      @threads_by_name = data.threads.map { |thread| [thread.pid, thread.name] }.tally
    end

    # The shortest name that tells the thread from the others.
    def thread(row)
      name = row.name.strip
      name += " ##{row.tid}" if @threads_by_name.fetch([row.pid, row.name], 1) > 1
      name = "thread #{row.tid}" if row.name.empty?
      (@with_pid && row.pid.positive?) ? "#{row.pid}/#{name}" : name
    end

    # A row's place, or its thread if no more is known.
    def culprit(row) = place(row.site, row.span).then { |phrase| phrase.empty? ? quoted(thread(row.threads.fetch(0))) : phrase }

    # Strings and Names that read as `Array#sort at app/x.rb:12 in span "import"`, as far as that is known.
    # A method deep in a library is followed by the one that the line called: `String#gsub under Array#to_json at …`.
    def place(site, span)
      callee = site.callee unless site.callee == site.method_name
      code = {"" => name(site.method_name, :path), " under " => name(callee, :path), " at " => name(site.location, :location)}
      phrase = code.compact.to_a.flatten.drop(1)
      if span
        [*phrase, phrase.empty? ? "span " : " in span ", *quoted(span)]
      else
        phrase
      end
    end

    def quoted(name) = ['"', Name.new(name, :name), '"']

    private

    def name(text, type) = text && Name.new(text, type)
  end
end
