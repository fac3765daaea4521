# What the fleet talks to in the test: a real Gitea, and a stand-in for the model.

x-test-service: &test-service
  image: hedgerow-test
  pull_policy: never
  init: true
  depends_on: [setup]
  volumes:
    - ${FIXTURES}:/fixtures:ro
    - forge:/var/lib/hedgerow

services:
  forge:
    <<: *test-service
    entrypoint: [sh, /fixtures/forge.sh]
    environment:
      FORGE_PASSWORD:
    ports: ["127.0.0.1::3000"]

  model:
    <<: *test-service
    entrypoint: [python3, /fixtures/model.py]
    ports: ["127.0.0.1::8000"]

  # So that `down` stops it first: a Gitea that is shutting down refuses good tokens.
  auditor:
    depends_on:
      forge: { condition: service_started }

volumes:
  forge:
