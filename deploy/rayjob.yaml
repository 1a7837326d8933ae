# Runs a study on a Ray cluster that KubeRay makes for it: kubectl apply -f deploy/rayjob.yaml
# It needs KubeRay 1.5.1 or later. Fill in a volume claim that holds the study, and an image that
# has the Python of .python-version, sweeper, the trainer's packages, and for KubeRay's probes and
# job submission, wget and ray[default]==2.61.0. Only the head mounts the volume; the workers are
# sent the code and the data.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweeper
spec:
  entrypoint: sweeper run /study/lambda_grid.yaml --profile paper --results /study/results --address auto
  shutdownAfterJobFinishes: true
  backoffLimit: 3  # a new attempt runs only what is missing
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: YOUR_IMAGE
              env:
                - {name: SWEEPER_DATA, value: /study/data}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: study, mountPath: /study}
          volumes:
            - name: study
              persistentVolumeClaim: {claimName: YOUR_CLAIM}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
