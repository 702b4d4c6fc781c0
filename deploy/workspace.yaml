# Pipeline steps, TF Serving and the Ranker share this volume from different nodes. Its storage
# class must offer ReadWriteMany, atomic renames and file locks, as NFS 4 and CephFS do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fancycle-workspace
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
