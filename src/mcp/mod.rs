//! The assistants' commands as an MCP server. What is for people to decide is not offered.

mod progress;
mod steps;
mod tools;

use std::path::PathBuf;
use std::sync::mpsc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use self::tools::Perform;
use crate::actions::{Project, Setup};
use crate::error::{Doing, Error, Result};

const INSTRUCTIONS: &str = "nexus keeps track of parallel work: a task counts as done \
    only when nexus has run its checks. Call claim, do the work in the brief, then call done; repeat. A reply's next is \
    a tool to call, a shell command to run, or a command to ask a person to run.";

/// A reply carries at most this many of the notes that a command would print on standard error.
const MOST_NOTES: usize = 10;

#[derive(Clone)]
pub struct Server {
    /// The project's folder. Without it, the project is the one that the current folder is in.
    pub directory: Option<PathBuf>,
    /// What checks may write beyond the project, temporary folders and tool caches.
    pub writable: Vec<PathBuf>,
}

impl Server {
    /// Answers calls until the client closes standard input.
    pub fn serve(self) -> Result<()> {
        let built = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let runtime = built.doing("start", "the server")?;
        let result = runtime.block_on(self.run_session());
        // Nobody waits for the calls that are left. Their guards stop the checks, and `done` can be repeated.
        runtime.shutdown_background();
        result
    }

    async fn run_session(self) -> Result<()> {
        let session = ServiceExt::serve(self, rmcp::transport::stdio()).await.map_err(|error| {
            Error::unavailable(format!("No MCP session began: {error}"))
                .hint("This command is for an MCP client to start; nexus init says how to register it.")
        })?;
        session.waiting().await.map_err(Error::unavailable)?;
        Ok(())
    }

    fn answer(&self, perform: Perform, arguments: Value) -> CallToolResult {
        let (sender, receiver) = mpsc::channel();
        let result = self.open_project(sender).and_then(|project| perform(&project, arguments));
        let notes: Vec<_> = receiver.try_iter().take(MOST_NOTES).collect();
        match result {
            Ok(reply) => CallToolResult::success(content(reply, &notes)),
            Err(error) => CallToolResult::error(content(steps::failure(&error), &notes)),
        }
    }

    /// Each call opens the project afresh, as a command would.
    fn open_project(&self, notes: mpsc::Sender<String>) -> Result<Project> {
        let setup = Setup::new(move |note| {
            // Sending fails only once the reply has gone, and then nobody is left to tell.
            notes.send(note.to_owned()).ok();
        })?;
        Ok(Project::find(self.directory.as_deref(), setup)?.for_assistant(&self.writable))
    }
}

/// A reply and its notes as one block of JSON text.
fn content(mut reply: Value, notes: &[String]) -> Vec<ContentBlock> {
    if !notes.is_empty() {
        reply["notes"] = json!(notes);
    }
    steps::drop_empty_fields(&mut reply);
    vec![ContentBlock::text(reply.to_string())]
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("nexus", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = tools::all().into_iter().map(|offer| offer.tool).collect();
        Ok(ListToolsResult::with_all_items(tools))
    }

    // A cancelled call runs on: clients cancel when they tire of waiting, and a long check must still get its result.
    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(offer) = tools::all().into_iter().find(|offer| offer.tool.name == call.name) else {
            return Err(ErrorData::invalid_params(format!("There is no tool named {}.", call.name), None));
        };
        let server = self.clone();
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        let work = tokio::task::spawn_blocking(move || server.answer(offer.perform, arguments));
        match progress::report_during(work, &request).await {
            Ok(answer) => Ok(answer.into()),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }
}
