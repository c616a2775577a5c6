# More upgrades, in the form of steps.yaml and from other charts. They were chosen and model-labelled after the rules
# were written, and before the plugin ran on them.
argo-events-2.4.0-to-2.4.22:
  repository: argoproj/argo-helm
  path: charts/argo-events
  from: "c44f10eb379a"
  to: "4676fa5171db"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
argo-workflows-0.41.14-to-0.45.28:
  repository: argoproj/argo-helm
  path: charts/argo-workflows
  from: "b5fcbe23c86e"
  to: "d1620688d352"
  values: {server: {ingress: {enabled: true, hosts: [a.example.com]}, autoscaling: {enabled: true}}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
argocd-image-updater-0.14.0-to-1.0.5:
  repository: argoproj/argo-helm
  path: charts/argocd-image-updater
  from: "485f86f9bfd2"
  to: "7933ec2a0d3a"
  values: {metrics: {enabled: true}}
  major: true
  label: harmless
  reason: It has no data and comes up, but needs new custom resources to do its work.
bitnami-cassandra-11.4.2-to-12.0.0:
  repository: bitnami/charts
  path: bitnami/cassandra
  from: "a6ee96a47c38"
  to: "a1acd8f74562"
  values: {metrics: {enabled: true}, replicaCount: 3, dbUser: {password: example-1}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-cassandra-12.0.0-to-12.3.13:
  repository: bitnami/charts
  path: bitnami/cassandra
  from: "a1acd8f74562"
  to: "aa4e4d59f254"
  values: {metrics: {enabled: true}, replicaCount: 3}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-clickhouse-8.0.10-to-9.0.0:
  repository: bitnami/charts
  path: bitnami/clickhouse
  from: "c52bca4a603a"
  to: "d526c9a5b91e"
  values: {metrics: {enabled: true}, auth: {password: example-1}}
  major: true
  label: helm-fails
  reason: An annotation is a number; selectors change too.
bitnami-consul-11.0.0-to-11.4.32:
  repository: bitnami/charts
  path: bitnami/consul
  from: "f871cafdd233"
  to: "12a542b0be4d"
  values: {metrics: {enabled: true}, ingress: {enabled: true, hostname: app.example.com}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-discourse-14.2.0-to-15.0.0:
  repository: bitnami/charts
  path: bitnami/discourse
  from: "024b741934c5"
  to: "f9c4cd65e4d5"
  values: {host: app.example.com, ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmful
  reason: PostgreSQL 17 gets the files of 16.
bitnami-elasticsearch-17.9.29-to-18.0.0:
  repository: bitnami/charts
  path: bitnami/elasticsearch
  from: "6c7bf6a8f107"
  to: "c25240b020d6"
  values: {metrics: {enabled: true}}
  major: true
  label: helm-fails
  reason: serviceName changes.
bitnami-elasticsearch-21.0.0-to-21.6.3:
  repository: bitnami/charts
  path: bitnami/elasticsearch
  from: "a93dbf297a1b"
  to: "ea673bfa7f91"
  values: {metrics: {enabled: true}, data: {autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4, targetCPU: 70}}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-elasticsearch-21.6.3-to-22.0.0:
  repository: bitnami/charts
  path: bitnami/elasticsearch
  from: "ea673bfa7f91"
  to: "5ff40ae91813"
  values: {metrics: {enabled: true}, ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-etcd-10.7.3-to-11.0.0:
  repository: bitnami/charts
  path: bitnami/etcd
  from: "7ef8d562ec99"
  to: "38be6c5dcd4e"
  values: {metrics: {enabled: true}, replicaCount: 3}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-etcd-11.3.6-to-12.0.0:
  repository: bitnami/charts
  path: bitnami/etcd
  from: "b14c07941100"
  to: "f1bf7cb2bbc2"
  values: {metrics: {enabled: true}, replicaCount: 3, auth: {rbac: {rootPassword: example-1}}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-fluentd-6.5.13-to-7.0.0:
  repository: bitnami/charts
  path: bitnami/fluentd
  from: "a2c9129e34f8"
  to: "d1b9a1f3e9eb"
  values: {metrics: {enabled: true}, aggregator: {persistence: {enabled: true}}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-ghost-18.0.1-to-19.0.0:
  repository: bitnami/charts
  path: bitnami/ghost
  from: "98a7be557759"
  to: "d33bf470f49c"
  values: {ghostHost: app.example.com, ghostPassword: example-1, mariadb: {auth: {rootPassword: example-2, password: example-3}}}
  new_values: {ghostHost: app.example.com, ghostPassword: example-1, mysql: {auth: {rootPassword: example-2, password: example-3}}}
  major: true
  label: harmful
  reason: MariaDB is replaced by an empty MySQL.
bitnami-ghost-19.11.7-to-20.0.0:
  repository: bitnami/charts
  path: bitnami/ghost
  from: "7a8906066b94"
  to: "e7e570a89e70"
  values: {ingress: {enabled: true, hostname: app.example.com}, ghostHost: app.example.com}
  major: true
  label: helm-fails
  reason: The chart refuses to draw its generated password anew.
bitnami-ghost-19.11.7-to-20.0.0-with-passwords:
  repository: bitnami/charts
  path: bitnami/ghost
  from: "7a8906066b94"
  to: "e7e570a89e70"
  values: {ingress: {enabled: true, hostname: app.example.com}, ghostHost: app.example.com, ghostPassword: example-123, mysql: {auth: {rootPassword: example-2, password: example-3}}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-gitea-2.3.23-to-3.0.0:
  repository: bitnami/charts
  path: bitnami/gitea
  from: "b9087cc758df"
  to: "d7f95fe48347"
  values: {ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmful
  reason: PostgreSQL 17 gets the files of 16.
bitnami-influxdb-1.1.9-to-2.0.0:
  repository: bitnami/charts
  path: bitnami/influxdb
  from: "67be85057198"
  to: "8d1f38aa8d72"
  values: {adminUser: {pwd: example-1}}
  new_values: {auth: {admin: {password: example-1, token: example-2}}}
  major: true
  label: harmful
  reason: InfluxDB 2.0 gets the files of 1.8; the notes say to pin 1.8.
bitnami-influxdb-6.6.16-to-7.0.0:
  repository: bitnami/charts
  path: bitnami/influxdb
  from: "7d35e670e5ab"
  to: "78a8a8da3897"
  values: {ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: helm-fails
  reason: The selector changes; InfluxDB 3 also drops the claim.
bitnami-jenkins-12.11.1-to-13.0.0:
  repository: bitnami/charts
  path: bitnami/jenkins
  from: "1441d67b0676"
  to: "c84a8c326a46"
  values: {ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-mariadb-galera-13.2.7-to-14.0.0:
  repository: bitnami/charts
  path: bitnami/mariadb-galera
  from: "79e765cb931b"
  to: "faedc0596e97"
  values: {metrics: {enabled: true}, rootUser: {password: example-1}, galera: {mariabackup: {password: example-2}}}
  major: true
  label: harmless
  reason: MariaDB 11.3 to 11.4. mariadb-password is drawn anew, but no user has it and no pod reads it.
bitnami-mongodb-sharded-6.0.0-to-9.0.0:
  repository: bitnami/charts
  path: bitnami/mongodb-sharded
  from: "fa05b70378a7"
  to: "0f15049eae01"
  values: {metrics: {enabled: true}, auth: {rootPassword: example-1, replicaSetKey: example2key}}
  major: true
  label: harmful
  reason: MongoDB 8.0 gets the files of 6.0.
bitnami-mongodb-sharded-8.3.9-to-9.0.0:
  repository: bitnami/charts
  path: bitnami/mongodb-sharded
  from: "e23d06a7a7e4"
  to: "0f15049eae01"
  values: {metrics: {enabled: true}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-nats-8.5.4-to-9.0.0:
  repository: bitnami/charts
  path: bitnami/nats
  from: "293d9e20aa93"
  to: "37c61ed57feb"
  values: {metrics: {enabled: true}, jetstream: {enabled: true}, persistence: {enabled: true}}
  major: true
  label: harmful
  reason: JetStream's store_dir moves in the configuration, so it starts with no streams, as the notes warn.
bitnami-nats-8.5.4-to-9.0.0-with-passwords:
  repository: bitnami/charts
  path: bitnami/nats
  from: "293d9e20aa93"
  to: "37c61ed57feb"
  values: {metrics: {enabled: true}, jetstream: {enabled: true}, persistence: {enabled: true}, auth: {password: example-1}, cluster: {auth: {password: example-2}}}
  major: true
  new_values: {metrics: {enabled: true}, jetstream: {enabled: true}, persistence: {enabled: true}, auth: {credentials: [{user: nats_client, password: example-1}]}, cluster: {auth: {password: example-2}}}
  label: harmful
  reason: JetStream's store_dir moves in the configuration, so it starts with no streams, as the notes warn.
bitnami-opensearch-1.9.4-to-2.0.0:
  repository: bitnami/charts
  path: bitnami/opensearch
  from: "c3592095ccbe"
  to: "b63c8ad0e34a"
  values: {ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-postgresql-ha-14.0.0-to-14.3.10:
  repository: bitnami/charts
  path: bitnami/postgresql-ha
  from: "8d2a5b389e18"
  to: "5aeafc7e9aaf"
  values: {metrics: {enabled: true}}
  label: helm-fails
  reason: The chart refuses to draw its generated password anew.
bitnami-postgresql-ha-14.3.10-to-15.0.0:
  repository: bitnami/charts
  path: bitnami/postgresql-ha
  from: "5aeafc7e9aaf"
  to: "2d17a504663a"
  values: {metrics: {enabled: true}, postgresql: {password: example-1, repmgrPassword: example-2}, pgpool: {adminPassword: example-3, srCheckPassword: example-4}}
  major: true
  label: harmful
  reason: PostgreSQL 17 gets the files of 16.
bitnami-postgresql-ha-15.3.17-to-16.0.0:
  repository: bitnami/charts
  path: bitnami/postgresql-ha
  from: "c28174e931c0"
  to: "cff2e93f9da9"
  values: {metrics: {enabled: true}, postgresql: {password: example-1, repmgrPassword: example-2}, pgpool: {adminPassword: example-3, srCheckPassword: example-4}}
  major: true
  label: harmful
  reason: Pgpool logs in as sr_check_user, who is not created on existing data. The notes say that it fails.
bitnami-postgresql-ha-16.0.0-to-16.3.4:
  repository: bitnami/charts
  path: bitnami/postgresql-ha
  from: "cff2e93f9da9"
  to: "7f48d55001b7"
  values: {metrics: {enabled: true}, postgresql: {password: example-1, repmgrPassword: example-2}, pgpool: {adminPassword: example-3, srCheckPassword: example-4}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-redis-cluster-10.0.0-to-10.3.0:
  repository: bitnami/charts
  path: bitnami/redis-cluster
  from: "8f997c4da7d1"
  to: "879530fe23bd"
  values: {metrics: {enabled: true}, password: example-1}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-redis-cluster-11.5.4-to-12.0.0:
  repository: bitnami/charts
  path: bitnami/redis-cluster
  from: "69aea2624997"
  to: "583c0b6e1a13"
  values: {metrics: {enabled: true}}
  major: true
  label: helm-fails
  reason: The chart refuses to draw its generated password anew.
bitnami-redis-cluster-11.5.4-to-12.0.0-with-passwords:
  repository: bitnami/charts
  path: bitnami/redis-cluster
  from: "69aea2624997"
  to: "583c0b6e1a13"
  values: {metrics: {enabled: true}, password: example-1}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-redmine-29.0.6-to-30.0.0:
  repository: bitnami/charts
  path: bitnami/redmine
  from: "6af9c3276a58"
  to: "7b0d7841496a"
  values: {databaseType: postgresql, mariadb: {enabled: false}, postgresql: {enabled: true}, ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmful
  reason: PostgreSQL 17 gets the files of 16.
bitnami-solr-8.10.0-to-9.0.0:
  repository: bitnami/charts
  path: bitnami/solr
  from: "7a16e80aedaf"
  to: "007113dc44ce"
  values: {metrics: {enabled: true}, ingress: {enabled: true, hostname: app.example.com}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-sonarqube-8.0.0-to-8.1.17:
  repository: bitnami/charts
  path: bitnami/sonarqube
  from: "328b97149578"
  to: "ee4983a030fc"
  values: {ingress: {enabled: true, hostname: app.example.com}, metrics: {jmx: {enabled: true}}}
  label: helm-fails
  reason: The chart refuses to draw its generated password anew.
bitnami-sonarqube-8.0.0-to-8.1.17-with-passwords:
  repository: bitnami/charts
  path: bitnami/sonarqube
  from: "328b97149578"
  to: "ee4983a030fc"
  values: {ingress: {enabled: true, hostname: app.example.com}, metrics: {jmx: {enabled: true}}, sonarqubePassword: Example-12345}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-thanos-15.14.1-to-16.0.0:
  repository: bitnami/charts
  path: bitnami/thanos
  from: "41ff3b1ab077"
  to: "ef3b5b1e6920"
  values: {metrics: {enabled: true}, objstoreConfig: 'type: FILESYSTEM

    config: {directory: /data/b}', compactor: {enabled: true}, storegateway: {enabled: true}, receive: {enabled: true}, query: {autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4, targetCPU: 70}, ingress: {enabled: true}}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
bitnami-valkey-1.0.3-to-2.0.0:
  repository: bitnami/charts
  path: bitnami/valkey
  from: "f843e7ecb5b8"
  to: "75cc62d9caf2"
  values: {metrics: {enabled: true}, auth: {password: example-1}}
  major: true
  label: harmful
  reason: The primary is renamed and starts empty, and the replicas copy it.
bitnami-valkey-2.4.7-to-3.0.0:
  repository: bitnami/charts
  path: bitnami/valkey
  from: "7808e9d5a234"
  to: "8f9b1d1f793b"
  values: {metrics: {enabled: true}, sentinel: {enabled: true}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
cloudnative-pg-0.22.1-to-0.26.1:
  repository: cloudnative-pg/charts
  path: charts/cloudnative-pg
  from: "90299d6d2d23"
  to: "cb3d05627241"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
cloudpirates-keycloak-0.19.8-to-0.21.31:
  repository: CloudPirates-io/helm-charts
  path: charts/keycloak
  from: "fbe85815b45b"
  to: "cc0ae639d3bb"
  values: {ingress: {enabled: true}}
  label: harmless
  reason: Keycloak 26.5 to 26.7 comes up. The bootstrap admin-password is drawn anew, so a warning is fair.
cloudpirates-rabbitmq-0.15.11-to-0.21.18:
  repository: CloudPirates-io/helm-charts
  path: charts/rabbitmq
  from: "7993fa4e72bb"
  to: "a8769c085121"
  values: {metrics: {enabled: true}, replicaCount: 3}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
cloudpirates-rabbitmq-cluster-operator-0.3.3-to-0.6.5:
  repository: CloudPirates-io/helm-charts
  path: charts/rabbitmq-cluster-operator
  from: "8c03fe9378c6"
  to: "ab57017a4859"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
cloudpirates-redis-0.30.8-to-0.34.18:
  repository: CloudPirates-io/helm-charts
  path: charts/redis
  from: "4894eca5cd36"
  to: "20a4fc7e0a21"
  values: {metrics: {enabled: true}, architecture: replication, sentinel: {enabled: true}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
cloudpirates-timescaledb-0.8.1-to-0.13.6:
  repository: CloudPirates-io/helm-charts
  path: charts/timescaledb
  from: "f8d134d5859b"
  to: "7e9e7b8a0fce"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
fluent-bit-0.47.11-to-0.50.0:
  repository: fluent/helm-charts
  path: charts/fluent-bit
  from: "83176e01829e"
  to: "da19c2deea51"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
fluent-operator-2.9.0-to-3.0.0:
  repository: fluent/helm-charts
  path: charts/fluent-operator
  from: "62b7349ccb99"
  to: "bdf45250480a"
  values: {containerRuntime: containerd}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
fluentd-0.4.5-to-0.5.3:
  repository: fluent/helm-charts
  path: charts/fluentd
  from: "a3b2d8e665e8"
  to: "375d371bae9f"
  values: {podSecurityPolicy: {enabled: false}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
groundhog2k-elasticsearch-0.1.106-to-0.8.2:
  repository: groundhog2k/helm-charts
  path: charts/elasticsearch
  from: "0d71645cc6f4"
  to: "92faa3db0067"
  values: {storage: {requestedSize: 1Gi}}
  label: harmful
  reason: Elasticsearch 8.0 gets the files of 7.10, with no stop at 7.17.
groundhog2k-etcd-0.1.11-to-1.0.0:
  repository: groundhog2k/helm-charts
  path: charts/etcd
  from: "9e2c0d272195"
  to: "a1514aa79b6d"
  values: {replicas: 3, storage: {requestedSize: 1Gi}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
groundhog2k-wordpress-0.15.0-to-0.16.2:
  repository: groundhog2k/helm-charts
  path: charts/wordpress
  from: "dc0aecf59d83"
  to: "9d00cf6a012e"
  values: {storage: {requestedSize: 1Gi}, mariadb: {enabled: true, settings: {rootPassword: example-1}, userDatabase: {name: wp, user: wp, password: example-2}, storage: {requestedSize: 1Gi}}, ingress: {enabled: false}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
harbor-1.14.3-to-1.15.2:
  repository: goharbor/harbor-helm
  path: ''
  from: "aa109a4fd6a3"
  to: "d218b4d0118c"
  values: {expose: {ingress: {hosts: {core: h.example.com}}}, externalURL: 'https://h.example.com', harborAdminPassword: example-1, metrics: {enabled: true}}
  label: harmless
  reason: Harbor migrates its own database. Self-signed certificates and a bcrypt salt are drawn anew on every upgrade.
harbor-1.16.0-to-1.16.4:
  repository: goharbor/harbor-helm
  path: ''
  from: "fd26bc3c6957"
  to: "90896a785b7a"
  values: {expose: {ingress: {hosts: {core: h.example.com}}}, externalURL: 'https://h.example.com', harborAdminPassword: example-1, metrics: {enabled: true}}
  label: harmless
  reason: Harbor migrates its own database. Self-signed certificates and a bcrypt salt are drawn anew on every upgrade.
kube-prometheus-stack-75.18.1-to-76.0.0:
  repository: prometheus-community/helm-charts
  path: charts/kube-prometheus-stack
  from: "c77df1a3cbcf"
  to: "19b2a31887b2"
  values: {grafana: {enabled: false}, prometheusOperator: {admissionWebhooks: {enabled: false}, tls: {enabled: false}}, prometheus: {ingress: {enabled: true, hosts: [p.example.com]}, prometheusSpec: {storageSpec: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}}}}, coreDns: {enabled: false}, kubeControllerManager: {enabled: false}, kubeEtcd: {enabled: false}, kubeProxy: {enabled: false}, kubeScheduler: {enabled: false}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
kube-prometheus-stack-78.5.0-to-79.0.0:
  repository: prometheus-community/helm-charts
  path: charts/kube-prometheus-stack
  from: "2ec74f2c7803"
  to: "c215211a0357"
  values: {grafana: {enabled: false}, prometheusOperator: {admissionWebhooks: {enabled: false}, tls: {enabled: false}}, prometheus: {ingress: {enabled: true, hosts: [p.example.com]}, prometheusSpec: {storageSpec: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}}}}, coreDns: {enabled: false}, kubeControllerManager: {enabled: false}, kubeEtcd: {enabled: false}, kubeProxy: {enabled: false}, kubeScheduler: {enabled: false}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
loki-2.12.0-to-2.16.0:
  repository: grafana/helm-charts
  path: charts/loki
  from: "ff067344ed32"
  to: "f21407f39bed"
  values: {persistence: {enabled: true}, rbac: {pspEnabled: false}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
loki-distributed-0.78.5-to-0.80.6:
  repository: grafana/helm-charts
  path: charts/loki-distributed
  from: "63ba94625877"
  to: "1b556d630711"
  values: {ingester: {persistence: {enabled: true}}, compactor: {enabled: true, persistence: {enabled: true}}, distributor: {autoscaling: {enabled: true}}}
  label: harmless
  reason: A supported step; names, claims and credentials stay.
prometheus-operator-crds-22.0.2-to-23.0.0:
  repository: prometheus-community/helm-charts
  path: charts/prometheus-operator-crds
  from: "d85bab2947ff"
  to: "3c6611d83ef4"
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
prometheus-postgres-exporter-6.10.2-to-7.0.0:
  repository: prometheus-community/helm-charts
  path: charts/prometheus-postgres-exporter
  from: "1c81bb8f9b64"
  to: "9811678b85bf"
  values: {config: {datasource: {host: db, user: app, password: example-1}}}
  major: true
  label: helm-fails
  reason: The selector changes.
prometheus-smartctl-exporter-0.10.0-to-0.16.0:
  repository: prometheus-community/helm-charts
  path: charts/prometheus-smartctl-exporter
  from: "f5e395597054"
  to: "85072e80e520"
  label: harmless
  reason: A supported step; names, claims and credentials stay.
traefik-27.0.2-to-28.0.0:
  repository: traefik/traefik-helm-chart
  path: traefik
  from: "e14904d53575"
  to: "b593e147a808"
  values: {persistence: {enabled: true}}
  major: true
  label: harmless
  reason: Traefik 3 on the same claim; old CRDs in crds/ stay.
traefik-33.2.1-to-34.0.0:
  repository: traefik/traefik-helm-chart
  path: traefik
  from: "acd4405e4304"
  to: "a434b6134d9f"
  values: {fullnameOverride: edge, autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4}}
  major: true
  label: harmless
  reason: A supported step; names, claims and credentials stay.
