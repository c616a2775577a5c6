nameOverride: ksm
replicas: 2
autosharding: {enabled: true}
image: {registry: mirror.example.com, tag: v2.13.0}
customLabels: {team: sre}
collectors: [deployments, nodes, pods]
metricLabelsAllowlist: ["pods=[app]", "nodes=[zone]"]
namespacesDenylist: kube-system
selfMonitor: {enabled: true}
prometheusScrape: false
podDisruptionBudget: {minAvailable: 1}
securityContext: {runAsUser: 1000}
extraArgs: [--use-apiserver-cache]
resources: {limits: {memory: 1Gi}}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [ops]}]}]
