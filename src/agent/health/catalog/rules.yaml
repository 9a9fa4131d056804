# The built-in health rules for custom resources, in CEL. The first entry that fits a kind counts.
# `mod.rs` says what the keys mean.

# A failed issuance is tried again only after an hour. Ready alone is False during every normal issuance.
- project: cert-manager
  groups: [cert-manager.io]
  kinds: [Certificate]
  failed: "'Ready' in falseConditions && 'Issuing' in falseConditions"
  current: "'Ready' in trueConditions && !('Issuing' in trueConditions)"

- project: cert-manager
  groups: [cert-manager.io]
  kinds: [Issuer, ClusterIssuer]
  degraded: "'Ready' in falseConditions"
  current: "'Ready' in trueConditions"

- project: External Secrets
  groups: [external-secrets.io]
  kinds: [ExternalSecret, SecretStore, ClusterSecretStore, PushSecret]
  degraded: "'Ready' in falseConditions"
  current: "'Ready' in trueConditions"

- project: Sealed Secrets
  groups: [bitnami.com]
  kinds: [SealedSecret]
  degraded: "'Synced' in falseConditions"
  current: "'Synced' in trueConditions"

# A spec also counts as invalid while a Service or a template that it names has yet to arrive.
- project: Argo Rollouts
  groups: [argoproj.io]
  kinds: [Rollout]
  failed: status.phase == 'Degraded' && !('InvalidSpec' in trueConditions)
  degraded: status.phase == 'Degraded'
  current: status.phase == 'Healthy'

# The phase stays Failed until Flagger notices the next change, so an immediate rollback would undo the fix.
- project: Flagger
  groups: [flagger.app]
  kinds: [Canary]
  degraded: status.phase == 'Failed'
  current: status.phase in ['Initialized', 'Succeeded']

# The phases are sentences whose wording differs between releases. A cluster is "unrecoverable" whenever it has no pod.
- project: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Cluster]
  atRest: "'cnpg.io/hibernation' in trueConditions"
  degraded: status.phase.matches('unrecoverable|Unable to create|invalid image catalog|unknown plugin|interacting with plugins')
  current: "'Ready' in trueConditions && status.phase == 'Cluster in healthy state'"

# The empty string means that the operator does not know yet.
- project: Zalando Postgres Operator
  groups: [acid.zalan.do]
  kinds: [postgresql]
  failed: status.PostgresClusterStatus == 'Invalid'
  degraded: "!(status.PostgresClusterStatus in ['', 'Creating', 'Updating', 'Running'])"
  current: status.PostgresClusterStatus == 'Running'

- project: Strimzi
  groups: [kafka.strimzi.io]
  kinds: [Kafka, KafkaTopic, KafkaUser, KafkaConnect]
  degraded: >-
    status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.?reason.orValue('') != 'Creating')
  current: "'Ready' in trueConditions"

- project: RabbitMQ
  groups: [rabbitmq.com]
  kinds: [RabbitmqCluster]
  degraded: "'ReconcileSuccess' in falseConditions"
  current: "'ClusterAvailable' in trueConditions && 'AllReplicasReady' in trueConditions"

# Available has the status Degraded while only some pods are ready, as in every rolling update.
- project: Prometheus Operator
  groups: [monitoring.coreos.com]
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  degraded: "'Reconciled' in falseConditions"
  current: "'Available' in trueConditions"

- project: KEDA
  groups: [keda.sh]
  kinds: [ScaledObject, ScaledJob]
  atRest: "'Paused' in trueConditions"
  degraded: "'Ready' in falseConditions || 'Fallback' in trueConditions"
  current: "'Ready' in trueConditions"

# A revision that waits for a node is also reported as failed, and it recovers when the node arrives.
- project: Knative Serving
  groups: [serving.knative.dev]
  kinds: [Service]
  degraded: "['Ready', 'ConfigurationsReady', 'RoutesReady'].exists(t, t in falseConditions)"
  current: "['Ready', 'ConfigurationsReady', 'RoutesReady'].all(t, t in trueConditions)"

# Both conditions can be False during a normal installation.
- project: Crossplane
  groups: [pkg.crossplane.io]
  kinds: [Provider, Function, Configuration]
  atRest: metadata.annotations['crossplane.io/paused'] == 'true'
  current: "'Installed' in trueConditions && 'Healthy' in trueConditions"

# An inactive ManagedResourceDefinition is not meant to be established.
- project: Crossplane
  groups: [apiextensions.crossplane.io]
  kinds: [CompositeResourceDefinition, ManagedResourceDefinition]
  atRest: spec.state == 'Inactive'
  current: "'Established' in trueConditions"

- project: Crossplane
  groups: [apiextensions.crossplane.io, protection.crossplane.io]
  kinds: [Usage, ClusterUsage]
  current: "'Ready' in trueConditions"

- project: Crossplane
  groups: [ops.crossplane.io]
  kinds: [Operation]
  failed: "'Succeeded' in falseConditions"
  current: "'Succeeded' in trueConditions"

# Crossplane's own groups hold no managed resources. What is left in them is configuration, such as Composition,
# EnvironmentConfig, DeploymentRuntimeConfig and ImageConfig, or bookkeeping, such as revisions and the Lock.
- project: Crossplane
  groups: [apiextensions.crossplane.io, pkg.crossplane.io, ops.crossplane.io, secrets.crossplane.io]
  atRest: "true"

- project: Crossplane
  groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: [ProviderConfig, ClusterProviderConfig, ProviderConfigUsage, ClusterProviderConfigUsage, StoreConfig]
  atRest: "true"

# These groups hold no managed resources, so the next entry could wait for ever on them.
- project: Upbound
  groups: [spaces.upbound.io, "*.spaces.upbound.io", pkg.upbound.io]
  atRest: kind != 'ControlPlane'
  current: "'Ready' in trueConditions"

# Pausing a resource turns Synced False.
- project: Crossplane
  groups: ["*.crossplane.io", "*.upbound.io"]
  atRest: metadata.annotations['crossplane.io/paused'] == 'true'
  degraded: "'Synced' in falseConditions || 'LastAsyncOperation' in falseConditions"
  current: "'Ready' in trueConditions && 'Synced' in trueConditions"

# Available takes the place of Ready from v1beta2 on.
- project: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [Cluster]
  failed: status.phase == 'Failed'
  current: "(apiVersion.matches('/v1(alpha[0-9]|beta1)$') ? 'Ready' : 'Available') in trueConditions"

# The phase is Running between a rollout's steps too. In v1beta2, updatedReplicas is called upToDateReplicas.
# An old MachineSet keeps the phase Failed, so an immediate rollback would undo the fix.
- project: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachineDeployment]
  degraded: status.phase == 'Failed'
  current: >-
    status.phase == 'Running'
    && status.?replicas.orValue(0) == spec.replicas
    && status.?readyReplicas.orValue(0) == spec.replicas
    && status.?upToDateReplicas.orValue(status.?updatedReplicas.orValue(0)) == spec.replicas

# A class is also refused while the object that holds its parameters has yet to arrive.
- project: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [GatewayClass]
  degraded: "'Accepted' in falseConditions"
  current: "'Accepted' in trueConditions"

- project: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [Gateway]
  degraded: >-
    'Accepted' in falseConditions || 'ResolvedRefs' in falseConditions
    || status.listeners.exists(l,
    l.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False'))
  current: >-
    'Programmed' in trueConditions
    && status.?listeners.orValue([]).all(l, l.conditions.exists(c, c.type == 'Programmed' && c.status == 'True'))

- project: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [HTTPRoute, GRPCRoute]
  degraded: >-
    status.parents.exists(p, p.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False'))
  current: >-
    size(status.parents) > 0 && status.parents.all(p,
    p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')
    && p.conditions.exists(c, c.type == 'ResolvedRefs' && c.status == 'True'))

- project: Flux
  groups: [notification.toolkit.fluxcd.io]
  kinds: [Alert, Provider]
  atRest: "true"

# A HelmRepository of type oci is never reconciled.
- project: Flux
  groups: ["*.toolkit.fluxcd.io"]
  atRest: spec.?suspend.orValue(false) || (kind == 'HelmRepository' && spec.type == 'oci')
  failed: "'Stalled' in trueConditions"
  current: "'Ready' in trueConditions && !('Reconciling' in trueConditions)"

- project: Elastic Cloud on Kubernetes
  groups: [elasticsearch.k8s.elastic.co]
  kinds: [Elasticsearch]
  failed: status.phase == 'Invalid'
  degraded: status.phase == 'Ready' && status.health == 'red'
  current: >-
    status.phase == 'Ready' && status.health == 'green'
    && status.availableNodes == spec.nodeSets.map(n, n.?count.orValue(0)).sum()

# Kibana is either green or red, so red covers a normal start too.
- project: Elastic Cloud on Kubernetes
  groups: [kibana.k8s.elastic.co]
  kinds: [Kibana]
  current: status.health == 'green'

# The status is written either as a name or as that name's number.
- project: Istio
  groups: [install.istio.io]
  kinds: [IstioOperator]
  degraded: status.status in ['ERROR', 4]
  current: status.status in ['HEALTHY', 3]

- project: Rook
  groups: [ceph.rook.io]
  kinds: [CephCluster]
  degraded: status.?state.orValue('') == 'Error' || status.ceph.health == 'HEALTH_ERR'
  current: status.ceph.health == 'HEALTH_OK' && status.state in ['Created', 'Connected']

- project: Keycloak
  groups: [k8s.keycloak.org]
  kinds: [Keycloak]
  degraded: "'HasErrors' in trueConditions"
  current: "'Ready' in trueConditions"

- project: Karpenter
  groups: [karpenter.sh]
  kinds: [NodePool]
  degraded: "'Ready' in falseConditions"
  current: "'Ready' in trueConditions"

# The controller keeps trying after an error.
- project: Volume snapshots
  groups: [snapshot.storage.k8s.io]
  kinds: [VolumeSnapshot]
  degraded: has(status.error) && !status.?readyToUse.orValue(false)
  current: status.readyToUse == true

# Istio writes a status on these only when it is told to.
- project: Istio
  groups: [networking.istio.io, security.istio.io]
  atRest: "true"

# A status on these needs a feature gate that is off by default.
- project: Prometheus Operator
  groups: [monitoring.coreos.com]
  kinds: [ServiceMonitor, PodMonitor, PrometheusRule, Probe, ScrapeConfig, AlertmanagerConfig]
  atRest: "true"

- project: Traefik
  groups: [traefik.io, traefik.containo.us]
  atRest: "true"

- project: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [ReferenceGrant]
  atRest: "true"

- project: Argo Rollouts
  groups: [argoproj.io]
  kinds: [AnalysisTemplate, ClusterAnalysisTemplate]
  atRest: "true"

- project: Argo CD
  groups: [argoproj.io]
  kinds: [AppProject]
  atRest: "true"
