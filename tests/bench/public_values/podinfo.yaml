fullnameOverride: storefront
replicaCount: 3
logLevel: debug
image: {repository: registry.example.com:5000/mirror/podinfo, tag: 6.9.0}
ui: {color: "#112233", message: Hello from the shop}
backends: ["http://a:9898/echo", "http://b:9898/echo"]
faults: {delay: true}
service: {type: NodePort, nodePort: 31198, externalPort: 80}
serviceAccount: {enabled: true}
redis: {enabled: true}
ingress:
  enabled: true
  className: nginx
  annotations: {cert-manager.io/cluster-issuer: letsencrypt}
  hosts: [{host: shop.example.com, paths: [{path: /, pathType: Prefix}, {path: /api, pathType: Exact}]}]
  tls: [{secretName: shop-tls, hosts: [shop.example.com]}]
resources: {limits: {memory: 256Mi}, requests: {cpu: 0.25}}
extraEnvs: [{name: REGION, value: eu}]
nodeSelector: {pool: web}
podAnnotations: {team: shop}
