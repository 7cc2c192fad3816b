//! Telling a client that a long call is still under way, so that it can put off its timeout.

use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;

const INTERVAL: Duration = Duration::from_secs(1);

/// Waits for `work`, and meanwhile sends progress if the client asked for it.
///
/// Nobody knows how long a check will take, so the progress is the seconds that have passed, and it has no total.
pub async fn report_during<T>(mut work: impl Future<Output = T> + Unpin, request: &RequestContext<RoleServer>) -> T {
    let Some(token) = request.meta.get_progress_token() else {
        return work.await;
    };
    let began = Instant::now();
    loop {
        if let Ok(result) = tokio::time::timeout(INTERVAL, &mut work).await {
            return result;
        }
        // A client forgets the token of a call that it has cancelled.
        if request.ct.is_cancelled() {
            return work.await;
        }
        let seconds = began.elapsed().as_secs();
        let message = format!("Still working after {seconds} s");
        let progress = ProgressNotificationParam::new(token.clone(), seconds as f64).with_message(message);
        // Sending fails only once the client has gone, and the work must go on all the same.
        request.peer.notify_progress(progress).await.ok();
    }
}
