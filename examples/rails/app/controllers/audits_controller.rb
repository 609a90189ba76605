# frozen_string_literal: true

class AuditsController < ActionController::Base
  def visit = render(json: AuditLog.add("visit").size)

  def archive = render(json: AuditLog.archive.size)
end
