//! The webhook's TLS, and its replicas.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

const BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";

#[tokio::test]
async fn the_hosts_own_certificates_rotate_under_load() {
    let cluster = Cluster::dedicated().await;
    let _host = cluster.bare_host().admitting().flag("--webhook-certificate-life", "15s").start().await;
    in_force(&cluster, "veto", json!({})).await;
    comes_to_refuse(&cluster.administrator(), &cluster, &note("vetoed", "1")).await;
    let configuration = cluster.object("ValidatingWebhookConfiguration", "pintle-veto");
    let bundle = |it: &Value| {
        String::from_utf8(BASE64_STANDARD.decode(it.pointer(BUNDLE).unwrap().as_str().unwrap()).unwrap()).unwrap()
    };
    let first = bundle(&configuration.get().await);
    let is_all_new =
        |it: &Value| first.lines().filter(|line| line.len() == 64).rev().take(1).all(|line| !bundle(it).contains(line));
    tokio::select! {
        _ = configuration.wait("none of the first certificates", is_all_new) => {}
        () = keeps_answering(&cluster) => {}
    }
}

#[tokio::test]
async fn a_supplied_certificate_is_followed_and_a_standby_serves_with_it() {
    let cluster = Cluster::dedicated().await;
    cluster.create(namespace(HOME)).await;
    let supply = async || {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let values = json!({"tls.crt": issued.cert.pem(), "tls.key": issued.signing_key.serialize_pem()});
        cluster.in_namespace(HOME).apply(secret("supplied", values)).await;
        issued.cert.pem()
    };
    supply().await;
    let replica = || cluster.bare_host().flag("--webhook-secret", "supplied");
    // The leader sends the API server to the standby's port, as a Service might.
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let leader = replica().admitting().flag("--webhook-address", &port).start().await;
    let standby = replica().flag("--webhook-listen", &port).spawn();
    let resource = in_force(&cluster, "veto", json!({})).await;
    let user = cluster.administrator();
    comes_to_refuse(&user, &cluster, &note("vetoed", "1")).await;
    assert_eq!(standby.http_get("/readyz").await.0, 200);
    resource.set("/spec/config", json!({"prefix": "v"})).await;
    comes_to_refuse(&user, &cluster, &note("various", "1")).await;
    assert_eq!(standby.whole_audit().writes(), [""; 0]);

    let configuration = cluster.object("ValidatingWebhookConfiguration", "pintle-veto");
    let changes = async {
        cluster.in_namespace(HOME).apply(secret("supplied", json!({"tls.crt": "torn", "tls.key": "marker"}))).await;
        standby.says(&["keeping the webhook's certificate", "Secret/supplied"]).await;
        let next = supply().await;
        let has_next = |it: &Value| {
            BASE64_STANDARD.decode(it.pointer(BUNDLE).unwrap().as_str().unwrap()).unwrap().starts_with(next.as_bytes())
        };
        configuration.wait("the new authority", has_next).await;
        standby.logged("serving a new certificate", 1).await;
        leader.stop().await;
        standby.serving().await;
        resource.set("/spec/config", json!({"prefix": "ve"})).await;
        resource.ready().await;
    };
    tokio::select! {
        () = changes => {}
        () = keeps_answering(&cluster) => {}
    }
}
