//! What rmcp calls: lists the tools, and runs those that read files off the runtime's thread.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::inbox::ArgumentsSlot;
use super::sandbox::Sandbox;
use super::schemas::Tool;
use crate::error::Result;
use crate::scan::input::Progress;

/// Each uses every core, so more at once would add only memory. The rest wait their turn.
const CONCURRENT_FILE_FOLDS: usize = 2;
/// Progress is reported early, and then at intervals that double up to the longest.
const FIRST_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

pub struct Handler {
    sandbox: Arc<Sandbox>,
    file_folds: Semaphore,
}

impl Handler {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox: Arc::new(sandbox), file_folds: Semaphore::new(CONCURRENT_FILE_FOLDS) }
    }

    fn tools(&self) -> impl Iterator<Item = Tool> {
        Tool::ALL.into_iter().filter(|tool| !tool.reads_files() || self.sandbox.allows_files())
    }

    async fn call(
        &self,
        tool: Tool,
        context: &RequestContext<RoleServer>,
    ) -> Result<Result<String>, ErrorData> {
        let (arguments, progress) = (ArgumentsSlot::take(&context.extensions), Progress::default());
        // Inline events are folded already. Answering here and now keeps such requests from piling up.
        if !tool.reads_files() {
            return Ok(tool.call(arguments, &self.sandbox, &progress));
        }
        let _turn = tokio::select! {
            turn = self.file_folds.acquire() => turn,
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
        };
        let (sandbox, watched) = (self.sandbox.clone(), progress.clone());
        let mut running = spawn_blocking(move || tool.call(arguments, &sandbox, &watched));
        let (mut interval, mut reported) = (FIRST_INTERVAL, 0);
        loop {
            let finished = tokio::select! {
                finished = &mut running => Some(finished),
                () = tokio::time::sleep(interval) => None,
                () = context.ct.cancelled() => {
                    progress.cancel();
                    Some((&mut running).await)
                }
            };
            report(&progress, &mut reported, context).await;
            if let Some(finished) = finished {
                return finished
                    .map_err(|panic| ErrorData::internal_error(panic.to_string(), None));
            }
            interval = LONGEST_INTERVAL.min(2 * interval);
        }
    }
}

/// The protocol wants progress only if it was asked for, and each figure above the last.
async fn report(progress: &Progress, reported: &mut u64, context: &RequestContext<RoleServer>) {
    let read_bytes = progress.read_bytes();
    if let Some(token) = context.meta.get_progress_token().filter(|_| read_bytes > *reported) {
        *reported = read_bytes;
        let mut notification = ProgressNotificationParam::new(token, read_bytes as f64);
        notification.total = progress.total_bytes().map(|total| total.max(read_bytes) as f64);
        // It fails only once the request is cancelled or the client is gone.
        let _ = context.peer.notify_progress(notification).await;
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("agenttrace", env!("CARGO_PKG_VERSION")));
        info.instructions =
            self.sandbox.allows_files().then(|| super::schemas::instructions(&self.sandbox));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools().map(|tool| super::schemas::describe(tool, &self.sandbox));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools().find(|tool| tool.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("unknown tool: {}", request.name), None));
        };
        Ok(CallToolResponse::Complete(match self.call(tool, &context).await? {
            Ok(json) => CallToolResult::success(vec![ContentBlock::text(json)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(tool.explain(&error))]),
        }))
    }

    /// rmcp also brings here a known method whose params do not fit it.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match &*request.method {
            "tools/call" => ErrorData::invalid_params("tools/call needs the name of a tool", None),
            method => ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("unknown method: {method}"),
                None,
            ),
        })
    }
}
