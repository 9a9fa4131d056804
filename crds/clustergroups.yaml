apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clustergroups.towline.dev
spec:
  group: towline.dev
  names:
    categories:
    - towline
    kind: ClusterGroup
    plural: clustergroups
    shortNames:
    - tlgroup
    singular: clustergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusterCount
      name: Clusters
      type: integer
    - jsonPath: .status.summary.display
      name: Ready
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
        description: A named set of the Clusters in its namespace.
        properties:
          spec:
            description: Which clusters belong to the group.
            properties:
              selector:
                description: A selector over Cluster labels. Unset, the group is empty; `{}` takes all.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have exactly these values.
                    type: object
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: How the group's clusters are doing.
            nullable: true
            properties:
              clusterCount:
                description: How many clusters it has.
                format: uint32
                minimum: 0.0
                type: integer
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
              nonReadyClusterCount:
                description: How many of them are not ready.
                format: uint32
                minimum: 0.0
                type: integer
              nonReadyClusters:
                description: The first ten of those.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status speaks of.
                format: int64
                type: integer
              summary:
                description: Their BundleDeployments, counted by state.
                properties:
                  desiredReady:
                    description: How many there should be.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  display:
                    description: '`ready/desiredReady`, for `kubectl get`.'
                    type: string
                  errApplied:
                    description: Could not be applied.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  modified:
                    description: Changed on the cluster since it was applied.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  notReady:
                    description: Applied, with an object that is not healthy.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  outOfSync:
                    description: Held at an earlier revision by a pause, a rollout or a dependency.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pending:
                    description: Not created yet.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  ready:
                    description: Up to date and healthy.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  unreachable:
                    description: On a cluster that does not answer.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  waitApplied:
                    description: Being applied, pruned or removed.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
            type: object
        required:
        - spec
        title: ClusterGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
