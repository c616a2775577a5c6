deployment: {kind: DaemonSet, podAnnotations: {team: edge}}
updateStrategy: {rollingUpdate: {maxUnavailable: 2, maxSurge: 0}}
image: {registry: mirror.example.com}
log: {level: DEBUG}
accessLog: {enabled: true, format: json}
ports:
  web: {exposedPort: 8080}
  websecure: {hostPort: 443}
providers: {kubernetesCRD: {allowCrossNamespace: true}}
additionalArguments: [--serversTransport.insecureSkipVerify=true]
env: [{name: TZ, value: Europe/Berlin}]
service: {annotations: {example.com/pool: edge}, spec: {externalTrafficPolicy: Local}}
ingressClass: {isDefaultClass: false}
priorityClassName: edge
resources: {requests: {cpu: 100m, memory: 50Mi}}
nodeSelector: {role: edge}
