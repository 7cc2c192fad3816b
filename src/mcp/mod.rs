//! The assistants' commands as an MCP server. What is for people to decide is not offered.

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

use crate::actions::{Project, Setup};
use crate::error::{Doing, Error, Result};

const INSTRUCTIONS: &str = "nexus keeps the ledger for parallel work: each task has its own paths, and counts as done \
    only when nexus has run its checks. Call claim, do the work in the brief, then call done; repeat. A reply's next is \
    a tool to call, a shell command to run, or a command to ask a person to run.";

#[derive(Clone)]
pub struct Server {
    pub directory: Option<PathBuf>,
}

impl Server {
    /// Until the client closes standard input.
    pub fn serve(self) -> Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().build().doing("start", "the server")?;
        let served = runtime.block_on(async {
            let session = ServiceExt::serve(self, rmcp::transport::stdio()).await.map_err(|error| {
                Error::unavailable(format!("No MCP session began: {error}"))
                    .hint("This command is for an MCP client to start; nexus init says how to register it.")
            })?;
            session.waiting().await.map(drop).map_err(Error::unavailable)
        });
        // Nobody waits for the calls that are left. Their guards stop the checks, and `done` can be repeated.
        runtime.shutdown_background();
        served
    }

    /// Each call opens the project afresh, as a command would.
    fn answer(&self, perform: tools::Perform, arguments: Value) -> CallToolResult {
        let (sender, notes) = mpsc::channel();
        let result = Setup::new(move |note| _ = sender.send(note.to_owned()))
            .and_then(|setup| Project::find(self.directory.as_deref(), setup))
            .and_then(|project| perform(&project, arguments));
        let (mut reply, wrap): (_, fn(_) -> _) = match result {
            Ok(reply) => (reply, CallToolResult::success),
            Err(error) => (steps::failure(&error), CallToolResult::error),
        };
        let notes: Vec<_> = notes.try_iter().take(10).collect();
        if !notes.is_empty() {
            reply["notes"] = json!(notes);
        }
        steps::drop_empty_fields(&mut reply);
        wrap(vec![ContentBlock::text(reply.to_string())])
    }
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
        Ok(ListToolsResult::with_all_items(tools::all().map(|(tool, _)| tool).into()))
    }

    // A cancelled call runs on: clients cancel when they tire of waiting, and a long check must still get its result.
    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("There is no tool named {}.", call.name), None);
        let (_, perform) = tools::all().into_iter().find(|(tool, _)| tool.name == call.name).ok_or_else(unknown)?;
        let (server, arguments) = (self.clone(), Value::Object(call.arguments.unwrap_or_default()));
        let answered = tokio::task::spawn_blocking(move || server.answer(perform, arguments)).await;
        answered.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}
