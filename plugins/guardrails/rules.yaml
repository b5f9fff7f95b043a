registries: [registry.example.com, docker.io/library]
requiredLimits: [memory]
requiredLabels: [team]
defaultLabels: {stage: test}
