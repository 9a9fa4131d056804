# Objects in each state that `rules.yaml` tells apart. Each has generation 1 unless it says otherwise.

- apiVersion: cert-manager.io/v1
  kind: Certificate
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"}]}}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"}, {type: Issuing, status: "True"}]}}
    - {is: progressing, status: {conditions: [{type: Ready, status: "True"}, {type: Issuing, status: "True"}]}}
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}, {type: Issuing, status: "False"}]}}
    - {is: failed, status: {conditions: [{type: Ready, status: "False"},
       {type: Issuing, status: "False", reason: Failed}]}}
    - {is: progressing, metadata: {generation: 2},
       status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}}

- apiVersion: cert-manager.io/v1
  kind: Issuer
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: cert-manager.io/v1
  kind: ClusterIssuer
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: external-secrets.io/v1
  kind: SecretStore
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: external-secrets.io/v1
  kind: ClusterSecretStore
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: external-secrets.io/v1alpha1
  kind: PushSecret
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: bitnami.com/v1alpha1
  kind: SealedSecret
  samples:
    - {is: healthy, status: {conditions: [{type: Synced, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Synced, status: "False"}]}}

- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  samples:
    - {is: healthy, status: {phase: Healthy, observedGeneration: "1"}}
    - {is: progressing}
    - {is: progressing, status: {phase: Paused}}
    - {is: progressing, metadata: {generation: 2}, status: {phase: Healthy, observedGeneration: "1"}}
    - {is: progressing, metadata: {generation: 2}, status: {phase: Degraded, observedGeneration: "1"}}
    - {is: failed, status: {phase: Degraded}}
    - {is: degraded, status: {phase: Degraded, conditions: [{type: InvalidSpec, status: "True"}]}}

- apiVersion: flagger.app/v1beta1
  kind: Canary
  samples:
    - {is: healthy, status: {phase: Initialized}}
    - {is: healthy, status: {phase: Succeeded}}
    - {is: progressing}
    - {is: progressing, status: {phase: Progressing}}
    - {is: progressing, status: {phase: WaitingPromotion}}
    - {is: degraded, status: {phase: Failed}}

- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  samples:
    - {is: healthy, status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: "False"}]}}
    - {is: progressing, status: {phase: Switchover in progress, conditions: [{type: Ready, status: "True"}]}}
    - {is: healthy, status: {conditions: [{type: Ready, status: "False"}, {type: cnpg.io/hibernation, status: "True"}]}}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"},
       {type: cnpg.io/hibernation, status: "False"}]}}
    - {is: degraded, status: {phase: Cluster is unrecoverable and needs manual intervention}}
    - {is: degraded, status: {phase: "Cluster is in an unrecoverable state, needs manual intervention"}}
    - {is: degraded, status: {phase: Unable to create required cluster objects}}
    - {is: degraded, status: {phase: Cluster has incomplete or invalid image catalog}}
    - {is: degraded, status: {phase: Cluster cannot proceed to reconciliation due to an unknown plugin being required}}
    - {is: degraded,
       status: {phase: Cluster cannot proceed to reconciliation due to an error while interacting with plugins}}

- apiVersion: acid.zalan.do/v1
  kind: postgresql
  samples:
    - {is: progressing}
    - {is: healthy, status: {PostgresClusterStatus: Running}}
    - {is: progressing, status: {PostgresClusterStatus: ""}}
    - {is: progressing, status: {PostgresClusterStatus: Creating}}
    - {is: progressing, status: {PostgresClusterStatus: Updating}}
    - {is: degraded, status: {PostgresClusterStatus: CreateFailed}}
    - {is: degraded, status: {PostgresClusterStatus: UpdateFailed}}
    - {is: degraded, status: {PostgresClusterStatus: SyncFailed}}
    - {is: failed, status: {PostgresClusterStatus: Invalid}}

- apiVersion: kafka.strimzi.io/v1beta2
  kind: Kafka
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: healthy, status: {conditions: [{type: Warning, status: "True"}, {type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: NotReady, status: "True", reason: Creating}]}}
    - {is: degraded, status: {conditions: [{type: NotReady, status: "True", reason: TimeoutException}]}}
    - {is: degraded, status: {conditions: [{type: NotReady, status: "True"}]}}

- apiVersion: kafka.strimzi.io/v1beta2
  kind: KafkaTopic
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: NotReady, status: "True"}]}}

- apiVersion: kafka.strimzi.io/v1beta2
  kind: KafkaUser
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: NotReady, status: "True"}]}}

- apiVersion: kafka.strimzi.io/v1beta2
  kind: KafkaConnect
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: NotReady, status: "True"}]}}

- apiVersion: rabbitmq.com/v1beta1
  kind: RabbitmqCluster
  samples:
    - {is: healthy, status: {conditions: [{type: ClusterAvailable, status: "True"},
       {type: AllReplicasReady, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: ClusterAvailable, status: "True"},
       {type: AllReplicasReady, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: ClusterAvailable, status: "True"},
       {type: AllReplicasReady, status: "True"}, {type: ReconcileSuccess, status: "False"}]}}

- apiVersion: monitoring.coreos.com/v1
  kind: Prometheus
  samples:
    - {is: healthy, status: {conditions: [{type: Available, status: "True"}, {type: Reconciled, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Available, status: "Degraded"}]}}
    - {is: progressing, status: {conditions: [{type: Available, status: "False"}, {type: Reconciled, status: "True"}]}}
    - {is: degraded, status: {conditions: [{type: Available, status: "True"}, {type: Reconciled, status: "False"}]}}

- apiVersion: monitoring.coreos.com/v1alpha1
  kind: PrometheusAgent
  samples:
    - {is: healthy, status: {conditions: [{type: Available, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Reconciled, status: "False"}]}}

- apiVersion: monitoring.coreos.com/v1
  kind: Alertmanager
  samples:
    - {is: healthy, status: {conditions: [{type: Available, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Reconciled, status: "False"}]}}

- apiVersion: monitoring.coreos.com/v1
  kind: ThanosRuler
  samples:
    - {is: healthy, status: {conditions: [{type: Available, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Reconciled, status: "False"}]}}

- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}, {type: Active, status: "False"}]}}
    - {is: healthy, status: {conditions: [{type: Ready, status: "False"}, {type: Paused, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Ready, status: "Unknown"}, {type: Paused, status: "Unknown"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "True"}, {type: Fallback, status: "True"}]}}

- apiVersion: keda.sh/v1alpha1
  kind: ScaledJob
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: serving.knative.dev/v1
  kind: Service
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"},
       {type: ConfigurationsReady, status: "True"}, {type: RoutesReady, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Ready, status: "Unknown"},
       {type: ConfigurationsReady, status: "True"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: ConfigurationsReady, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: RoutesReady, status: "False"}]}}

- apiVersion: pkg.crossplane.io/v1
  kind: Provider
  samples:
    - {is: healthy, status: {conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]}}
    - {is: healthy, metadata: {annotations: {crossplane.io/paused: "true"}}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Installed, status: "False"}, {type: Healthy, status: "False"}]}}
    - {is: progressing, status: {conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "False"}]}}

- apiVersion: pkg.crossplane.io/v1
  kind: Function
  samples:
    - {is: healthy, status: {conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]}}
    - {is: progressing}

- apiVersion: pkg.crossplane.io/v1
  kind: Configuration
  samples:
    - {is: healthy, status: {conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]}}
    - {is: progressing}

- apiVersion: apiextensions.crossplane.io/v1
  kind: CompositeResourceDefinition
  samples:
    - {is: healthy, status: {conditions: [{type: Established, status: "True"}]}}
    - {is: progressing}

- apiVersion: apiextensions.crossplane.io/v1alpha1
  kind: ManagedResourceDefinition
  samples:
    - {is: healthy, spec: {state: Active}, status: {conditions: [{type: Established, status: "True"}]}}
    - {is: progressing, spec: {state: Active}}
    - {is: healthy, spec: {state: Inactive}, status: {conditions: [{type: Established, status: "False"}]}}

- apiVersion: apiextensions.crossplane.io/v1beta1
  kind: Usage
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}

- apiVersion: protection.crossplane.io/v1beta1
  kind: ClusterUsage
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}

- apiVersion: ops.crossplane.io/v1alpha1
  kind: Operation
  samples:
    - {is: healthy, status: {conditions: [{type: Succeeded, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Succeeded, status: "Unknown"}]}}
    - {is: failed, status: {conditions: [{type: Succeeded, status: "False"}]}}

- apiVersion: apiextensions.crossplane.io/v1
  kind: Composition
  samples:
    - {is: healthy}

- apiVersion: apiextensions.crossplane.io/v1
  kind: CompositionRevision
  samples:
    - {is: healthy}

- apiVersion: apiextensions.crossplane.io/v1beta1
  kind: EnvironmentConfig
  samples:
    - {is: healthy}

- apiVersion: apiextensions.crossplane.io/v1alpha1
  kind: ManagedResourceActivationPolicy
  samples:
    - {is: healthy}

- apiVersion: pkg.crossplane.io/v1beta1
  kind: DeploymentRuntimeConfig
  samples:
    - {is: healthy}

- apiVersion: pkg.crossplane.io/v1beta1
  kind: ImageConfig
  samples:
    - {is: healthy}

- apiVersion: pkg.crossplane.io/v1beta1
  kind: Lock
  samples:
    - {is: healthy}

- apiVersion: pkg.crossplane.io/v1alpha1
  kind: ControllerConfig
  samples:
    - {is: healthy}

- apiVersion: ops.crossplane.io/v1alpha1
  kind: CronOperation
  samples:
    - {is: healthy}

- apiVersion: secrets.crossplane.io/v1alpha1
  kind: StoreConfig
  samples:
    - {is: healthy}

- apiVersion: aws.upbound.io/v1beta1
  kind: ProviderConfig
  samples:
    - {is: healthy}
    - {is: healthy, status: {users: 2}}

- apiVersion: aws.m.upbound.io/v1beta1
  kind: ClusterProviderConfig
  samples:
    - {is: healthy}

- apiVersion: helm.crossplane.io/v1beta1
  kind: ProviderConfig
  samples:
    - {is: healthy}

- apiVersion: helm.crossplane.io/v1beta1
  kind: ProviderConfigUsage
  samples:
    - {is: healthy}

- apiVersion: gcp.upbound.io/v1alpha1
  kind: StoreConfig
  samples:
    - {is: healthy}

- apiVersion: spaces.upbound.io/v1beta1
  kind: ControlPlane
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}

- apiVersion: authorization.spaces.upbound.io/v1alpha1
  kind: ObjectRoleBinding
  samples:
    - {is: healthy}

- apiVersion: s3.aws.upbound.io/v1beta1
  kind: Bucket
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"}, {type: Synced, status: "True"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True"},
       {type: LastAsyncOperation, status: "False"}]}}
    - {is: healthy, metadata: {annotations: {crossplane.io/paused: "true"}},
       status: {conditions: [{type: Synced, status: "False", reason: ReconcilePaused}]}}

- apiVersion: helm.crossplane.io/v1beta1
  kind: Release
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Synced, status: "False"}]}}

- apiVersion: cluster.x-k8s.io/v1beta1
  kind: Cluster
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {phase: Provisioned, conditions: [{type: Ready, status: "False"}]}}
    - {is: failed, status: {phase: Failed}}

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  samples:
    - {is: healthy, status: {conditions: [{type: Available, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {phase: Provisioned, conditions: [{type: Available, status: "False"}]}}

- apiVersion: cluster.x-k8s.io/v1beta1
  kind: MachineDeployment
  samples:
    - {is: healthy, spec: {replicas: 2}, status: {phase: Running, replicas: 2, updatedReplicas: 2, readyReplicas: 2}}
    - {is: healthy, spec: {replicas: 0}, status: {phase: Running}}
    - {is: progressing}
    - {is: progressing, spec: {replicas: 2},
       status: {phase: Running, replicas: 2, updatedReplicas: 1, readyReplicas: 2}}
    - {is: progressing, spec: {replicas: 2},
       status: {phase: Running, replicas: 3, updatedReplicas: 2, readyReplicas: 2}}
    - {is: progressing, spec: {replicas: 2},
       status: {phase: Running, replicas: 2, updatedReplicas: 2, readyReplicas: 1}}
    - {is: degraded, status: {phase: Failed}}

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  samples:
    - {is: healthy, spec: {replicas: 2}, status: {phase: Running, replicas: 2, upToDateReplicas: 2, readyReplicas: 2}}
    - {is: progressing, spec: {replicas: 2},
       status: {phase: Running, replicas: 2, upToDateReplicas: 1, readyReplicas: 2}}

- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  samples:
    - {is: healthy, status: {conditions: [{type: Accepted, status: "True"}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Accepted, status: "Unknown", reason: Pending}]}}
    - {is: degraded, status: {conditions: [{type: Accepted, status: "False", reason: InvalidParameters}]}}

- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  samples:
    - {is: healthy, status: {conditions: [{type: Programmed, status: "True"}],
       listeners: [{conditions: [{type: Programmed, status: "True"}]}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Accepted, status: "True"},
       {type: Programmed, status: "False", reason: AddressNotAssigned}]}}
    - {is: progressing, status: {conditions: [{type: Programmed, status: "True"}],
       listeners: [{conditions: [{type: Programmed, status: "False"}]}]}}
    - {is: degraded, status: {conditions: [{type: Accepted, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: ResolvedRefs, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: Programmed, status: "True"}],
       listeners: [{conditions: [{type: ResolvedRefs, status: "False"}]}]}}
    - {is: degraded, status: {conditions: [{type: Programmed, status: "True"}],
       listeners: [{conditions: [{type: Accepted, status: "False"}]}]}}

- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  samples:
    - {is: healthy, status: {parents: [{conditions: [{type: Accepted, status: "True"},
       {type: ResolvedRefs, status: "True"}]}]}}
    - {is: progressing}
    - {is: progressing, status: {parents: []}}
    - {is: progressing, status: {parents: [{conditions: [{type: Accepted, status: "True"}]}]}}
    - {is: progressing, status: {parents: [{conditions: [{type: Accepted, status: "True"},
       {type: ResolvedRefs, status: "True"}]}, {conditions: [{type: Accepted, status: "Unknown"}]}]}}
    - {is: degraded, status: {parents: [{conditions: [{type: Accepted, status: "True"},
       {type: ResolvedRefs, status: "False"}]}]}}
    - {is: degraded, status: {parents: [{conditions: [{type: Accepted, status: "True"},
       {type: ResolvedRefs, status: "True"}]}, {conditions: [{type: Accepted, status: "False"}]}]}}
    - {is: progressing, metadata: {generation: 2},
       status: {parents: [{conditions: [{type: Accepted, status: "False", observedGeneration: 1}]}]}}

- apiVersion: gateway.networking.k8s.io/v1
  kind: GRPCRoute
  samples:
    - {is: healthy, status: {parents: [{conditions: [{type: Accepted, status: "True"},
       {type: ResolvedRefs, status: "True"}]}]}}
    - {is: progressing}
    - {is: degraded, status: {parents: [{conditions: [{type: Accepted, status: "False"}]}]}}

- apiVersion: notification.toolkit.fluxcd.io/v1beta3
  kind: Alert
  samples:
    - {is: healthy}

- apiVersion: notification.toolkit.fluxcd.io/v1beta3
  kind: Provider
  samples:
    - {is: healthy}

- apiVersion: kustomize.toolkit.fluxcd.io/v1
  kind: Kustomization
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: healthy, spec: {suspend: true}}
    - {is: progressing}
    - {is: progressing, status: {observedGeneration: -1}}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"}]}}
    - {is: progressing, status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}}
    - {is: failed, status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}

- apiVersion: helm.toolkit.fluxcd.io/v2
  kind: HelmRelease
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: healthy, spec: {suspend: true}}
    - {is: progressing}
    - {is: failed, status: {conditions: [{type: Stalled, status: "True"}]}}

- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: healthy, spec: {type: oci}}
    - {is: healthy, spec: {suspend: true}}
    - {is: progressing, spec: {type: default}}
    - {is: failed, status: {conditions: [{type: Stalled, status: "True"}]}}

- apiVersion: source.toolkit.fluxcd.io/v1
  kind: GitRepository
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}

- apiVersion: notification.toolkit.fluxcd.io/v1
  kind: Receiver
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}

- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  samples:
    - {is: healthy, spec: {nodeSets: [{count: 1}, {count: 2}]},
       status: {phase: Ready, health: green, availableNodes: 3}}
    - {is: progressing}
    - {is: progressing, spec: {nodeSets: [{count: 1}, {count: 2}]},
       status: {phase: Ready, health: green, availableNodes: 2}}
    - {is: progressing, spec: {nodeSets: [{count: 1}]}, status: {phase: Ready, health: yellow, availableNodes: 1}}
    - {is: progressing, status: {phase: ApplyingChanges, health: red}}
    - {is: degraded, status: {phase: Ready, health: red}}
    - {is: failed, status: {phase: Invalid}}

- apiVersion: kibana.k8s.elastic.co/v1
  kind: Kibana
  samples:
    - {is: healthy, status: {health: green}}
    - {is: progressing}
    - {is: progressing, status: {health: red}}

- apiVersion: install.istio.io/v1alpha1
  kind: IstioOperator
  samples:
    - {is: progressing}
    - {is: healthy, status: {status: HEALTHY}}
    - {is: healthy, status: {status: 3}}
    - {is: progressing, status: {status: RECONCILING}}
    - {is: progressing, status: {status: 2}}
    - {is: degraded, status: {status: ERROR}}
    - {is: degraded, status: {status: 4}}

- apiVersion: ceph.rook.io/v1
  kind: CephCluster
  samples:
    - {is: progressing}
    - {is: healthy, status: {state: Created, ceph: {health: HEALTH_OK}}}
    - {is: healthy, status: {state: Connected, ceph: {health: HEALTH_OK}}}
    - {is: progressing, status: {state: Updating, ceph: {health: HEALTH_OK}}}
    - {is: progressing, status: {state: Created, ceph: {health: HEALTH_WARN}}}
    - {is: degraded, status: {state: Created, ceph: {health: HEALTH_ERR}}}
    - {is: degraded, status: {state: Error}}
    - {is: degraded, status: {ceph: {health: HEALTH_ERR}}}

- apiVersion: k8s.keycloak.org/v2alpha1
  kind: Keycloak
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}, {type: HasErrors, status: "False"}]}}
    - {is: healthy, status: {conditions: [{type: Ready, status: true}]}}
    - {is: progressing}
    - {is: progressing, status: {conditions: [{type: Ready, status: "False"}, {type: HasErrors, status: "False"}]}}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}, {type: HasErrors, status: "True"}]}}

- apiVersion: karpenter.sh/v1
  kind: NodePool
  samples:
    - {is: healthy, status: {conditions: [{type: Ready, status: "True"}]}}
    - {is: progressing}
    - {is: degraded, status: {conditions: [{type: Ready, status: "False"}]}}

- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  samples:
    - {is: healthy, status: {readyToUse: true}}
    - {is: healthy, status: {readyToUse: true, error: {message: earlier}}}
    - {is: progressing}
    - {is: progressing, status: {readyToUse: false}}
    - {is: degraded, status: {error: {message: no class}}}

- apiVersion: networking.istio.io/v1
  kind: VirtualService
  samples:
    - {is: healthy}

- apiVersion: networking.istio.io/v1
  kind: Gateway
  samples:
    - {is: healthy}

- apiVersion: security.istio.io/v1
  kind: AuthorizationPolicy
  samples:
    - {is: healthy}

- apiVersion: monitoring.coreos.com/v1
  kind: ServiceMonitor
  samples:
    - {is: healthy}

- apiVersion: monitoring.coreos.com/v1
  kind: PodMonitor
  samples:
    - {is: healthy}

- apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  samples:
    - {is: healthy}

- apiVersion: traefik.io/v1alpha1
  kind: IngressRoute
  samples:
    - {is: healthy}

- apiVersion: traefik.containo.us/v1alpha1
  kind: Middleware
  samples:
    - {is: healthy}

- apiVersion: gateway.networking.k8s.io/v1beta1
  kind: ReferenceGrant
  samples:
    - {is: healthy}

- apiVersion: argoproj.io/v1alpha1
  kind: AnalysisTemplate
  samples:
    - {is: healthy}

- apiVersion: argoproj.io/v1alpha1
  kind: AppProject
  samples:
    - {is: healthy}
