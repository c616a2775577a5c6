replicaCount: 3
image: {tag: v0.27.0}
extraArgs: {log.level: debug}
baseURL: https://alerts.example.com
priorityClassName: monitoring
podAntiAffinity: hard
podDisruptionBudget: {maxUnavailable: 1}
persistence: {size: 2Gi, storageClass: fast}
configmapReload: {enabled: true}
service: {annotations: {team: sre}, port: 9193}
resources: {requests: {cpu: 50m, memory: 64Mi}}
tolerations: [{key: monitoring, operator: Exists, effect: NoSchedule}]
ingress:
  enabled: true
  hosts: [{host: alerts.example.com, paths: [{path: /, pathType: Prefix}]}]
config:
  route: {receiver: pager, group_wait: 30s}
  receivers: [{name: pager, webhook_configs: [{url: "http://pager.example.com/hook"}]}]
