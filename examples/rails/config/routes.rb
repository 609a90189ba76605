# frozen_string_literal: true

Rails.application.routes.draw do
  resources :products, only: :index
  resource :ranking, only: :show

  # The routes of `bin/load --fault`.
  get "rate", to: "rates#show"
  get "rate/refresh", to: "rates#refresh"
  get "audit/visit", to: "audits#visit"
  get "audit/archive", to: "audits#archive"
  resources :sales, :shipments, only: :index
end
