//! Provisions, grows and reclaims volumes. The real controller manager binds them.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{DynamicObject, Patch};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::{api, api_of, create, delete_now, is_withheld, patch_params, patch_status};

const PROVISIONER: &str = "local.pintle.dev";
/// Set by the controller manager on a claim whose class exists, when no volume fits it.
const WANTED_FROM: &str = "volume.kubernetes.io/storage-provisioner";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub async fn register_class(client: &Client) -> kube::Result<()> {
    let class = json!({
        "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": PROVISIONER,
        "allowVolumeExpansion": true,
    });
    create(&api::<StorageClass>(client, ""), class).await
}

/// Gives a claim a volume of the size that it asks for, whichever provisioner its class names.
pub async fn satisfy(client: &Client, claim: &DynamicObject) -> kube::Result<()> {
    let Some(provisioner) = claim.annotations().get(WANTED_FROM).filter(|_| !is_withheld(claim)) else { return Ok(()) };
    let (spec, status) = (&claim.data["spec"], &claim.data["status"]);
    let capacity = json!({"storage": spec["resources"]["requests"]["storage"]});
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let volumes = api::<PersistentVolume>(client, "");

    if spec["volumeName"].is_null() {
        let volume = json!({
            "metadata": {"name": name, "annotations": {PROVISIONED_BY: provisioner}},
            "spec": {
                "capacity": capacity,
                "accessModes": spec["accessModes"],
                "volumeMode": spec["volumeMode"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": "Delete",
                "claimRef": {"namespace": claim.namespace(), "name": claim.name_any(), "uid": claim.uid()},
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
            },
        });
        create(&volumes, volume).await?;
    } else if spec["volumeName"] == name && status["phase"] == "Bound" && status["capacity"] != capacity {
        volumes.patch(&name, &patch_params(), &Patch::Merge(json!({"spec": {"capacity": capacity}}))).await?;
        patch_status(&api_of::<PersistentVolumeClaim>(client, claim), claim, json!({"capacity": capacity})).await?;
    }
    Ok(())
}

/// Deletes a volume made here once its claim has gone.
pub async fn reclaim(client: &Client, volume: &DynamicObject) -> kube::Result<()> {
    let spec = &volume.data["spec"];
    let is_disposable = spec["csi"]["driver"] == PROVISIONER && spec["persistentVolumeReclaimPolicy"] == "Delete";
    if is_disposable && volume.data["status"]["phase"] == "Released" && !is_withheld(volume) {
        delete_now(&api::<PersistentVolume>(client, ""), volume).await?;
    }
    Ok(())
}
