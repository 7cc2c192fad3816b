//! The agent's process, and JSON-RPC over its standard input and output, one message on each line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant};

use agent_client_protocol_schema::rpc::JsonRpcMessage;
use agent_client_protocol_schema::v1::{Error, Request, RequestId, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::json::compact;

/// A longer line is read in pieces, none of which is a message.
const LONGEST_LINE: u64 = 64 << 20;
const QUEUED_MESSAGES: usize = 16;
/// How often a silent agent is looked at. It may have died while a process that it started keeps the pipe open.
const TICK: Duration = Duration::from_millis(500);
/// How long an agent gets to save its session and exit. After that the guard ends it.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

pub enum Incoming {
    Request { id: RequestId, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: RequestId, result: Result<Value, Error> },
}

/// The fields that any of the three kinds of message may have.
#[derive(Deserialize)]
struct Envelope {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<Error>,
}

pub struct Connection {
    agent: Child,
    outgoing: Sender<String>,
    incoming: Receiver<Incoming>,
    requests_sent: i64,
}

impl Connection {
    /// Each pipe has a thread, so that a long prompt and a talkative agent cannot block each other.
    pub fn open(command: &mut Command) -> io::Result<Self> {
        let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut stdin = agent.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = agent.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (outgoing, lines) = mpsc::channel::<String>();
        std::thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        let (sender, incoming) = mpsc::sync_channel(QUEUED_MESSAGES);
        std::thread::spawn(move || read_messages(stdout, &sender));
        Ok(Self { agent, outgoing, incoming, requests_sent: 0 })
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) -> RequestId {
        self.requests_sent += 1;
        let id = RequestId::Number(self.requests_sent);
        self.send(Request { id: id.clone(), method: method.into(), params: Some(params) });
        id
    }

    pub fn respond(&self, id: RequestId, result: Result<impl Serialize, Error>) {
        self.send(Response::new(id, result));
    }

    /// An agent that no longer reads has ended, which [`Self::receive`] reports.
    fn send(&self, message: impl Serialize) {
        let _ = self.outgoing.send(compact(&JsonRpcMessage::wrap(message)) + "\n");
    }

    /// `None` once the agent has ended.
    pub fn receive(&mut self) -> Option<Incoming> {
        loop {
            let had_exited = matches!(self.agent.try_wait(), Ok(Some(_)));
            match self.incoming.recv_timeout(TICK) {
                Ok(message) => return Some(message),
                Err(RecvTimeoutError::Timeout) if !had_exited => {}
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    /// Closes the agent's input, which asks it to exit. Says how it ended, if it does so soon.
    pub fn close(mut self) -> Option<std::process::ExitStatus> {
        drop(self.outgoing);
        let began = Instant::now();
        while began.elapsed() < TIME_TO_EXIT {
            if let Ok(Some(status)) = self.agent.try_wait() {
                return Some(status);
            }
            // Its last messages are dropped, so that it never waits to write one.
            while self.incoming.try_recv().is_ok() && began.elapsed() < TIME_TO_EXIT {}
            std::thread::sleep(Duration::from_millis(5));
        }
        None
    }
}

fn read_messages(stdout: ChildStdout, messages: &SyncSender<Incoming>) -> io::Result<()> {
    let mut reader = BufReader::new(stdout);
    let mut line = Vec::new();
    while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        match parse(&line) {
            Some(message) => messages.send(message).map_err(io::Error::other)?,
            // Some agents print notices here. They belong in the log, where they cannot pass for our events.
            None => io::stderr().write_all(&line)?,
        }
        line.clear();
    }
    Ok(())
}

fn parse(line: &[u8]) -> Option<Incoming> {
    let Envelope { id, method, params, result, error } = serde_json::from_slice(line).ok()?;
    match (id, method) {
        (Some(id), Some(method)) => Some(Incoming::Request { id, method, params }),
        (None, Some(method)) => Some(Incoming::Notification { method, params }),
        (Some(id), None) => Some(Incoming::Response { id, result: error.map_or(Ok(result), Err) }),
        (None, None) => None,
    }
}
