# kgvqa beside Neo4j. See docs/deployment.md.
name: kgvqa

services:
  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 or more characters}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_db_memory_transaction_max: 1g
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "http://localhost:7474"]
      interval: 5s
      retries: 40

  kgvqa:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    profiles: [cli]
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      KGVQA_GRAPH: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD}
    volumes:
      - kgvqa:/var/lib/kgvqa
      - ${KGVQA_DATA:-.}:/data:ro

volumes:
  neo4j:
  kgvqa:
