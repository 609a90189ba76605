# frozen_string_literal: true

module GvlTracing
  module Rack
    # The id by which logs know a request. A client may have written it, so only what looks like an id is taken.
    module RequestId
      # Rails allows as many characters.
      FORM = %r{\A[\w@.:=+/-]{1,255}\z}

      class << self
        def of_request(env) = checked(env["action_dispatch.request_id"]) || checked(env["HTTP_X_REQUEST_ID"])

        # Rack 2 allows any case in a header's name, and headers that are no Hash.
        def of_response(headers)
          checked(headers["x-request-id"] || headers["X-Request-Id"] || headers["X-Request-ID"]) if headers.is_a?(Hash)
        end

        private

        def checked(id)
          id if id.is_a?(String) && id.ascii_only? && FORM.match?(id)
        end
      end
    end
    private_constant :RequestId
  end
end
