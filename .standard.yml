ruby_version: 3.2
parallel: true
ignore:
  - "tmp/**/*"
  - "**/extconf.rb":
      - Style/GlobalVars # mkmf's interface is made of them.
