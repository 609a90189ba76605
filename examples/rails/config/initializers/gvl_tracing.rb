# frozen_string_literal: true

# bin/load sets both variables.
Rails.application.configure do
  config.gvl_tracing.output = ENV["SHOP_TRACE"]

  # A real application would hand these figures to its metrics library.
  if ENV["SHOP_METRICS"]
    config.gvl_tracing.publish = true
    metrics = File.open(ENV["SHOP_METRICS"], "a").tap { |file| file.sync = true }
    ActiveSupport::Notifications.subscribe("request.gvl_tracing") { |event| metrics.write("#{JSON.generate(event.payload)}\n") }
  end
end
