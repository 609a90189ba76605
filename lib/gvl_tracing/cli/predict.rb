# frozen_string_literal: true

module GvlTracing
  module CLI
    # Replays a trace's requests or jobs under other settings.
    class Predict < Command
      MOST_THREADS = 256
      MOST_WORKERS = 64
      MOST_SCENARIOS = 64
      FACTORS = (0.01..100)
      TIMESLICES = (0.001r..10)

      describe "predict", position: 27, summary: "Say what other threads, workers, code or load would do to latency",
        usage: "predict TRACE... [options]   (- is standard input)",
        example: "gvl-tracing predict out.json --threads 2,3,8 --faster 'Reports*=4'"

      private

      def define_options(parser)
        @input = TraceInput.new
        @threads, @workers, @speeds, @json = [], [], {}, false
        parser.on("--threads LIST", "Threads in each process, as in 2,3,8 or 2-6") { @threads |= counts(_1, MOST_THREADS) }
        parser.on("--workers LIST", "Processes") { @workers |= counts(_1, MOST_WORKERS) }
        parser.on("--timeslice TIME", "RUBY_THREAD_TIMESLICE, as in 10ms") { @timeslice = timeslice(_1) }
        parser.on("--faster SPAN=FACTOR", "Spans whose name matches are that many times as fast") { read_faster(_1) }
        parser.on("--without SPAN", "Spans whose name matches are moved elsewhere") { @speeds[UTF8.of(_1)] = Float::INFINITY }
        parser.on("--load FACTOR", "That many times the requests or jobs a second") { @load = factor(_1) }
        parser.on("--json", "Print JSON") { @json = true }
        @input.define_options(parser, thread: false)
      end

      def counts(text, most)
        (text.empty? ? [text] : text.b.split(",", -1)).flat_map do |part|
          first, last = /\A\s*(\d{1,9})(?:(?:-|\.\.)(\d{1,9}))?\s*\z/.match(part)&.captures
          range = first.to_i..(last || first).to_i
          (range.begin.between?(1, range.end) && range.end <= most) ? range.to_a : Values.refuse(text, "whole numbers from 1 to #{most}")
        end
      end

      # Ruby's variable is in milliseconds, and this command's other times are in seconds, so a unit is needed.
      def timeslice(text)
        seconds = Parse.seconds(text) if text.b.match?(/s\s*\z/i)
        return (seconds * 1000).round * 1_000_000 if seconds && TIMESLICES.cover?(seconds)

        Values.refuse(text, "a time with its unit, from 1ms to 10s")
      end

      def factor(text)
        value = text.b[/\A\s*(\d{1,3}(?:\.\d+)?|\.\d+)x?\s*\z/i, 1].to_f
        FACTORS.cover?(value) ? value : Values.refuse(text, "a factor from #{FACTORS.begin} to #{FACTORS.end}, such as 1.5")
      end

      def read_faster(text)
        span, _, speed = UTF8.of(text).rpartition("=")
        span.empty? ? Values.refuse(text, "a span's name and a factor, as in ranking=4") : @speeds[span] = factor(speed)
      end

      def perform(paths)
        raise UsageError, "name a trace, or - for standard input" if paths.empty?

        count = [@threads.size, 1].max * [@workers.size, 1].max
        raise UsageError, "--threads and --workers make #{count} settings, and the most is #{MOST_SCENARIOS}" if count > MOST_SCENARIOS

        %w[prediction_hash prediction_text].each { |file| require_relative "../output/#{file}" }
        $stdout.write(render(predict(@input.read(paths, steps: Prediction::MOST_STEPS))))
      end

      def predict(data)
        server = data.server or raise Error, "the trace could not be replayed"
        question = Prediction::Question.new(threads: @threads, workers: @workers, timeslice: @timeslice, load: @load,
          faster: speeds_by_name(server))
        Terminal::ProgressBar.show { |bar| Prediction.new(data, server, question) { |done, total| bar.count("Replaying", done, total) } }
      end

      def speeds_by_name(server)
        return {} if server.facts[:too_large]

        speeds = @speeds.flat_map do |glob, speed|
          names = server.span_names.select { |name| name == glob || File.fnmatch?(glob, name, File::FNM_DOTMATCH) }
          names.empty? ? raise(Error, TraceInput.no_such_span(glob, server.request_names | server.span_names)) : names.product([speed])
        end.to_h
        raise Error, "--without leaves no #{server.noun}" if speeds.any? && server.request_names.all? { speeds[_1]&.infinite? }

        speeds
      end

      def render(prediction)
        return "#{Terminal.json(PredictionHash.of(prediction))}\n" if @json

        obstacle = prediction.obstacle
        obstacle ? PredictionText.of_obstacle(obstacle) : PredictionText.new(PredictionView.new(prediction), io: $stdout).to_s
      end
    end
  end
end
