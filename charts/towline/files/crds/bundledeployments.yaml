apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: bundledeployments.towline.dev
spec:
  group: towline.dev
  names:
    categories:
    - towline
    kind: BundleDeployment
    plural: bundledeployments
    shortNames:
    - tlbd
    singular: bundledeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bundle
      name: Bundle
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One bundle on one cluster, with its inventory and health. Towline writes it.
        properties:
          spec:
            description: One bundle on one cluster.
            properties:
              allowedNamespaces:
                description: What the Policies allow. An object's namespace must match a pattern of every entry.
                items:
                  items:
                    type: string
                  type: array
                type: array
              bundle:
                description: The Bundle that it comes from.
                type: string
              cluster:
                description: The cluster that it goes to.
                type: string
              clusterUid:
                description: The UID of that Cluster, if there is one.
                type: string
              commit:
                description: The commit that last changed it.
                type: string
              content:
                description: The Content that holds its objects or chart.
                type: string
              digest:
                description: A digest of its content, values and options. A new digest is a new deploy.
                type: string
              gitRepo:
                description: The GitRepo that it comes from.
                type: string
              options:
                description: How it is deployed.
                properties:
                  correctDrift:
                    description: Undoes changes made on the cluster.
                    nullable: true
                    properties:
                      enabled:
                        description: Applies a changed or missing object again.
                        type: boolean
                      force:
                        description: Deletes and recreates an object whose immutable fields differ, on ordinary deploys too.
                        type: boolean
                    type: object
                  createNamespace:
                    description: 'Whether the bundle''s namespace is created when it is missing. Default: true.'
                    nullable: true
                    type: boolean
                  defaultNamespace:
                    description: 'The namespace for objects that name none, and for a Helm release. Default: `default`.'
                    type: string
                  deleteCRDResources:
                    description: Lets pruning delete CustomResourceDefinitions, and with them every object of those kinds.
                    type: boolean
                  deleteNamespace:
                    description: Deletes the bundle's namespace when the bundle is removed.
                    type: boolean
                  diff:
                    description: What drift detection overlooks.
                    properties:
                      comparePatches:
                        description: Differences to overlook. An overlooked field is written only when git changes it.
                        items:
                          description: Differences to overlook in some objects.
                          properties:
                            apiVersion:
                              description: The objects' API version. Only its group counts, and may hold wildcards.
                              type: string
                            jsonPointers:
                              description: Paths to leave out of the comparison.
                              items:
                                type: string
                              type: array
                            kind:
                              description: The objects' kind, which may hold wildcards.
                              type: string
                            name:
                              description: 'The object''s name; for `op: ignore` also a regular expression. Default: any.'
                              type: string
                            namespace:
                              description: 'The objects'' namespace. Default: any.'
                              type: string
                            operations:
                              description: 'JSON Patch operations to run on both sides, or `op: ignore` to accept a missing object.'
                              items:
                                description: One JSON Patch operation.
                                properties:
                                  op:
                                    description: '`remove`, `replace`, `add` or `ignore`.'
                                    type: string
                                  path:
                                    description: A JSON pointer.
                                    type: string
                                  value:
                                    description: The value for `replace` and `add`.
                                    type: string
                                type: object
                              type: array
                          type: object
                        type: array
                    type: object
                  forceSyncGeneration:
                    description: Change this number to redeploy.
                    format: int64
                    type: integer
                  healthChecks:
                    description: Rules for the health of some kinds, in place of the built-in ones.
                    items:
                      description: A rule for the health of some objects, in CEL. An object's top-level fields are the variables.
                      properties:
                        apiVersion:
                          description: The objects' API version. Only its group counts.
                          maxLength: 317
                          minLength: 1
                          type: string
                        current:
                          description: True when an object is healthy. If none of the three is true, the object is on its way.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        failed:
                          description: True when an object has failed, and waiting will not mend it. It is asked second.
                          maxLength: 4096
                          type: string
                        inProgress:
                          description: True while an object is on its way. It is asked first.
                          maxLength: 4096
                          type: string
                        kind:
                          description: 'Their kind. Default: every kind of the group.'
                          maxLength: 63
                          type: string
                      required:
                      - apiVersion
                      - current
                      type: object
                    type: array
                  helm:
                    description: How a chart is installed.
                    properties:
                      atomic:
                        description: Undoes a failed install or upgrade.
                        type: boolean
                      disableDNS:
                        description: Stops `getHostByName` in the chart from resolving names.
                        type: boolean
                      disablePreProcess:
                        description: Turns `${ }` and `templateValues` off.
                        type: boolean
                      force:
                        description: Deletes and recreates an object whose immutable fields differ.
                        type: boolean
                      maxHistory:
                        description: 'Release revisions to keep. Default: 2.'
                        format: uint32
                        minimum: 0.0
                        type: integer
                      releaseName:
                        description: 'The release''s name. Default: the bundle''s name.'
                        type: string
                      skipSchemaValidation:
                        description: Does not check values against the chart's `values.schema.json`.
                        type: boolean
                      takeOwnership:
                        description: Lets a first install take over objects that exist already.
                        type: boolean
                      timeoutSeconds:
                        description: Above 0, Helm waits this long for the release to be ready. In a customization, -1 resets it.
                        format: int64
                        type: integer
                      upgradeCRDs:
                        description: Applies changes in the chart's `crds/` to the CRDs that this release installed.
                        type: boolean
                      valuesFrom:
                        description: Values to read on the target cluster. They win over all others, later entries over earlier.
                        items:
                          description: Where to read values on the target cluster.
                          properties:
                            asDefaults:
                              description: The bundle's own values win over these.
                              type: boolean
                            configMapKeyRef:
                              description: A key of a ConfigMap.
                              nullable: true
                              properties:
                                key:
                                  description: 'The key that holds the values, as YAML. Default: `values.yaml`.'
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: 'Its namespace. Default: the release''s.'
                                  type: string
                              type: object
                            optional:
                              description: The object or its key may be missing.
                              type: boolean
                            secretKeyRef:
                              description: A key of a Secret. It wins over the ConfigMap of the same entry.
                              nullable: true
                              properties:
                                key:
                                  description: 'The key that holds the values, as YAML. Default: `values.yaml`.'
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: 'Its namespace. Default: the release''s.'
                                  type: string
                              type: object
                            targetPath:
                              description: Takes the key's text as the one value at this path, such as `auth.password`, as Helm's `--set` would.
                              type: string
                          type: object
                        type: array
                      waitForJobs:
                        description: Includes Jobs in that wait.
                        type: boolean
                    type: object
                  ignore:
                    description: What health checks overlook.
                    properties:
                      conditions:
                        description: A status condition that has all the fields of one entry is not looked at.
                        items:
                          additionalProperties:
                            type: string
                          type: object
                        type: array
                    type: object
                  keepResources:
                    description: Leaves the objects in place when the bundle is removed.
                    type: boolean
                  namespace:
                    description: Puts every object into this namespace. A cluster-scoped object is then an error.
                    type: string
                  namespaceAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations to set on the bundle's namespace. Other annotations stay.
                    type: object
                  namespaceLabels:
                    additionalProperties:
                      type: string
                    description: Labels to set on the bundle's namespace. Other labels stay.
                    type: object
                  prune:
                    description: 'With false, an object that leaves git stays on the cluster, as do all when the bundle is removed. Default: true.'
                    nullable: true
                    type: boolean
                  serviceAccount:
                    description: The account to deploy as, where the agent would otherwise act as itself.
                    type: string
                type: object
              paused:
                description: The agent changes nothing.
                type: boolean
              prune:
                description: The agent may prune, because the cluster has every bundle of the same Snapshot.
                type: boolean
              removal:
                description: |-
                  Set when the bundle is leaving the cluster: `Pending`, then `Approved`. `BestEffort` also leaves
                  behind what the account may no longer delete.
                enum:
                - Pending
                - Approved
                - BestEffort
                - null
                nullable: true
                type: string
              retry:
                description: When this changes, failed hooks are run again. `towline retry` sets it, by way of the GitRepo.
                type: string
              rollback:
                description: It is where it is because of a rollback, so nothing that holds data is pruned.
                type: boolean
              route:
                description: 'How the cluster is reached: `Local`, `Kubeconfig` or `Agent`.'
                enum:
                - Local
                - Kubeconfig
                - Agent
                type: string
              serviceAccount:
                description: The GitRepo's account.
                type: string
              skipHooks:
                description: This revision, or this removal, runs no hook and no Job.
                type: boolean
              sourceNamespace:
                description: The namespace of its GitRepo, Bundle, Cluster and Contents.
                type: string
              superseded:
                description: A newer revision waits for its dependencies, so other bundles of the GitRepo may take objects over.
                type: boolean
              values:
                description: The Contents that hold its Helm values, lowest precedence first.
                items:
                  type: string
                type: array
              windowPass:
                description: The change that it was last moved for, if its Cluster has windows.
                properties:
                  number:
                    description: Of a GitRepo's passes on one cluster, only that with the highest number holds.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  wanted:
                    description: A digest of all that the GitRepo wanted on the cluster.
                    type: string
                type: object
            required:
            - route
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the agent has applied, and how it is doing.
            nullable: true
            properties:
              commit:
                description: The commit of that digest.
                type: string
              conditions:
                description: '`Ready`.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              digest:
                description: The digest that `state` speaks of.
                type: string
              failed:
                description: It failed in a way that waiting will not mend.
                type: boolean
              inUse:
                description: All that is left to prune or remove is still used by pods, or is data that a rollback spares.
                type: boolean
              inventory:
                description: What was applied, or was about to be. Only this decides what is pruned.
                properties:
                  activity:
                    description: What Helm is waiting for, while it runs for `recordedDigest`.
                    type: string
                  appliedDigest:
                    description: The digest that was applied in full. Unset while a deploy is under way.
                    type: string
                  entries:
                    description: The objects, and Helm releases as kind `Release` of group `helm.sh`.
                    items:
                      description: One object on the cluster.
                      properties:
                        group:
                          description: Its API group.
                          type: string
                        hash:
                          description: A digest of its manifest.
                          type: string
                        hook:
                          description: It is a hook, so its health and drift are not followed.
                          type: boolean
                        ignored:
                          description: A digest of what git said for each field that `comparePatches` ignores.
                          items:
                            type: string
                          type: array
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        notRun:
                          description: It is a Job that a rollback without hooks left out. It is not run until its manifest changes.
                          type: boolean
                        preexisting:
                          description: It may own data, and this bundle may not have made it, so it is pruned only once its UID is known.
                          type: boolean
                        shared:
                          description: Another bundle had it first.
                          type: boolean
                        stale:
                          description: It has left this bundle, and waits to be pruned or handed over.
                          type: boolean
                        succeeded:
                          description: For a Job that has ended, whether it succeeded. This outlasts a Job with a time to live.
                          nullable: true
                          type: boolean
                        uid:
                          description: Its UID, once this bundle has applied it, or one that may hand it over has.
                          type: string
                        uidIsInherited:
                          description: The UID of this data came from another bundle. It is forgotten if that one, while it lists the data, may keep it.
                          type: boolean
                        version:
                          description: The version that it was applied at. It is no part of its identity.
                          type: string
                        wave:
                          description: Its wave. Higher waves are pruned first.
                          format: int32
                          type: integer
                      type: object
                    type: array
                  forceSyncGeneration:
                    description: The `forceSyncGeneration` that every object was last applied for.
                    format: int64
                    type: integer
                  hooks:
                    description: The hooks that have been started for it, in order.
                    items:
                      description: One hook at one event. It is stored before the hook is created.
                      properties:
                        attempt:
                          description: The object of this attempt has this value in its annotation `towline.dev/hook-attempt`.
                          type: string
                        deleteOnFailure:
                          description: Its object is to be deleted after a failure.
                          type: boolean
                        deleteOnSuccess:
                          description: Its object is to be deleted after a success.
                          type: boolean
                        event:
                          description: '`PreApply`, `Apply`, `PostApply`, `OnFailure`, `PreDelete` or `PostDelete`.'
                          enum:
                          - PreApply
                          - Apply
                          - PostApply
                          - OnFailure
                          - PreDelete
                          - PostDelete
                          type: string
                        group:
                          description: The hook's API group.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        message:
                          description: Why it failed, with the end of its log.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        repeatsLeft:
                          description: How often it may still be run again without being asked.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        retry:
                          description: The BundleDeployment's `spec.retry` when the attempt began or failed.
                          type: string
                        state:
                          description: '`Pending`, `Succeeded` or `Failed`.'
                          enum:
                          - Pending
                          - Succeeded
                          - Failed
                          type: string
                        uid:
                          description: The UID of that object, once it has been seen.
                          type: string
                        version:
                          description: Its API version.
                          type: string
                      required:
                      - event
                      - state
                      type: object
                    type: array
                  packedEntries:
                    description: 'Takes the place of `entries` when they are many: base64 of their JSON, compressed with zstd.'
                    type: string
                  recordedDigest:
                    description: The digest whose objects are all listed.
                    type: string
                  sequence:
                    description: How far its hooks and waves have got.
                    properties:
                      appliedWave:
                        description: The highest wave that has been applied.
                        format: int32
                        nullable: true
                        type: integer
                      awaitsHealth:
                        description: It has hooks that depend on whether its objects turn healthy.
                        type: boolean
                      hasDeleteHooks:
                        description: It has hooks that run when the bundle is removed.
                        type: boolean
                      healthyWave:
                        description: The highest wave that has been seen to be healthy.
                        format: int32
                        nullable: true
                        type: integer
                      revision:
                        description: A digest of the deployment's digest and of its `valuesFrom` data.
                        type: string
                      wasApplied:
                        description: The revision has been applied in full once, so applying it again runs no hook and waits for no wave.
                        type: boolean
                    type: object
                  valuesFromDigest:
                    description: A digest of the `valuesFrom` data that it was applied with.
                    type: string
                  warnings:
                    description: What the recorded revision asks for and does not get.
                    items:
                      type: string
                    type: array
                type: object
              observedGeneration:
                description: The generation of the spec that this status speaks of.
                format: int64
                type: integer
              problems:
                description: The first ten objects that are unhealthy or have drifted.
                items:
                  type: string
                type: array
              removed:
                description: The removal is complete.
                type: boolean
              stale:
                description: How many inventory entries wait to be pruned.
                format: uint32
                minimum: 0.0
                type: integer
              startedAt:
                description: When the agent first acted on that digest.
                format: date-time
                nullable: true
                type: string
              state:
                description: '`Ready`, `WaitApplied`, `NotReady`, `Modified` or `ErrApplied`.'
                enum:
                - Ready
                - Pending
                - OutOfSync
                - WaitApplied
                - NotReady
                - Modified
                - Unreachable
                - ErrApplied
                - null
                nullable: true
                type: string
              unreadableContent:
                description: A Content that could not be read.
                type: string
              warnings:
                description: What is worth knowing and does not hold `Ready` back.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: BundleDeployment
        type: object
    selectableFields:
    - jsonPath: .spec.route
    served: true
    storage: true
    subresources:
      status: {}
