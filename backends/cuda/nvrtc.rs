//! Finds NVRTC and calls it. cudarc looks only for the version that it was built for, and its safe
//! interface gives only PTX, which a driver older than the compiler refuses.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{env, ptr};

use libloading::Library;
use once_cell::sync::OnceCell;

/// The major versions that are looked for, newest first.
const MAJORS: [u32; 2] = [13, 12];

type Handle = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;

/// A pair of functions that give the size and the bytes of one of a program's outputs.
struct Output {
    size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    bytes: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
}

pub struct Nvrtc {
    pub version: (u32, u32),
    architectures: Vec<c_int>,
    create: Create,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Output,
    cubin: Output,
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// The newest compiler that knows the card and whose binaries the driver takes.
    pub fn find(driver_major: u32, sm: u32) -> Option<&'static Self> {
        static LOADED: [OnceCell<Option<Nvrtc>>; MAJORS.len()] = [const { OnceCell::new() }; _];
        let usable = MAJORS.iter().zip(&LOADED).filter(|(major, _)| **major <= driver_major);
        usable
            .filter_map(|(&major, cell)| cell.get_or_init(|| Self::search(major)).as_ref())
            .find(|nvrtc| nvrtc.architectures.contains(&(sm as c_int)))
    }

    /// Tries the loader's own search path, then the usual homes of the toolkit.
    fn search(major: u32) -> Option<Self> {
        let (name, subfolders) = match cfg!(windows) {
            true => (format!("nvrtc64_{major}0_0.dll"), ["bin", "bin/x64"]),
            false => (format!("libnvrtc.so.{major}"), ["lib64", "lib"]),
        };
        let named = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os);
        let homes =
            named.map(PathBuf::from).chain(["/usr/local/cuda", "/opt/cuda"].map(Into::into));
        let homes = homes.filter(|home| home.is_absolute());
        let folders = homes.flat_map(|home| subfolders.map(|folder| home.join(folder)));
        std::iter::once(PathBuf::new()).chain(folders).find_map(|folder| Self::load(&folder, &name))
    }

    fn load(folder: &Path, name: &str) -> Option<Self> {
        // SAFETY: the library is NVRTC, each type is that of the function in nvrtc.h, and each
        // output has the room that the function asks for.
        unsafe {
            let library = Library::new(folder.join(name)).ok()?;
            macro_rules! function {
                ($name:literal) => {
                    *library.get($name).ok()?
                };
            }
            let get_version: unsafe extern "C" fn(*mut u32, *mut u32) -> c_int =
                function!("nvrtcVersion");
            let [get_count, get_architectures]: [unsafe extern "C" fn(*mut c_int) -> c_int; 2] =
                [function!("nvrtcGetNumSupportedArchs"), function!("nvrtcGetSupportedArchs")];
            let (mut major, mut minor, mut count) = (0, 0, 0);
            (get_version(&mut major, &mut minor) == 0 && get_count(&mut count) == 0)
                .then_some(())?;
            let mut architectures = vec![0; usize::try_from(count).ok()?];
            (get_architectures(architectures.as_mut_ptr()) == 0).then_some(())?;
            // NVRTC opens this by bare name, which fails outside the search path unless it is open.
            let builtins = match cfg!(windows) {
                true => format!("nvrtc-builtins64_{major}{minor}.dll"),
                false => format!("libnvrtc-builtins.so.{major}.{minor}"),
            };
            Some(Self {
                version: (major, minor),
                architectures,
                create: function!("nvrtcCreateProgram"),
                compile: function!("nvrtcCompileProgram"),
                destroy: function!("nvrtcDestroyProgram"),
                error_string: function!("nvrtcGetErrorString"),
                log: Output {
                    size: function!("nvrtcGetProgramLogSize"),
                    bytes: function!("nvrtcGetProgramLog"),
                },
                cubin: Output {
                    size: function!("nvrtcGetCUBINSize"),
                    bytes: function!("nvrtcGetCUBIN"),
                },
                _libraries: (library, Library::new(folder.join(builtins)).ok()),
            })
        }
    }

    /// Compiles CUDA C to a cubin. The error is the compiler's log.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>, String> {
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = c_string(source)?;
        let options =
            options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, name, none) = (ptr::null_mut(), c"kernel.cu".as_ptr(), ptr::null());
        // SAFETY: the strings outlive the program, which is used only between its creation and its
        // destruction.
        unsafe {
            self.check((self.create)(&mut program, source.as_ptr(), name, 0, none, none))?;
            let compiled =
                self.check((self.compile)(program, options.len() as _, options.as_ptr()));
            let cubin = match compiled {
                Ok(()) => self.read(program, &self.cubin),
                Err(status) => {
                    let log = self.read(program, &self.log).unwrap_or_default();
                    let log = String::from_utf8_lossy(&log);
                    Err(format!("{status}\n{}", log.trim_end_matches(['\0', '\n'])))
                }
            };
            (self.destroy)(&mut program);
            cubin
        }
    }

    /// # Safety
    ///
    /// `program` is a live program of this library.
    unsafe fn read(&self, program: Handle, output: &Output) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the program is live, and the vector has the size that NVRTC asked for.
        unsafe {
            self.check((output.size)(program, &mut size))?;
            let mut bytes = vec![0; size];
            self.check((output.bytes)(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static string for every status, unknown ones included.
        let text = unsafe { CStr::from_ptr((self.error_string)(status)) };
        Err(text.to_string_lossy().into())
    }
}
