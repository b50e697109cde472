/* The doctor's checks of the NVIDIA driver and the PCIe link, from sysfs and without CUDA. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/doctor.h"

#define NVIDIA_VENDOR "0x10de"
#define DISPLAY_CLASS "0x03"
#define ATTRIBUTE_SIZE 32
#define UNKNOWN_LANES 255

#define GIGA 1e9
#define FIRST_DENSE_RATE 8.0 /* GT/s. From PCIe 3 on, 130 bits carry 128; before, 10 carry 8. */

/* With both directions busy, even a healthy link may carry under half its nominal rate each way. */
#define LEAST_SHARE 0.3

/* Empty if the file cannot be read. */
static char *read_attribute(int folder, const char *name, char *text, size_t size)
{
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static bool attribute_starts(int folder, const char *name, const char *start)
{
    char text[ATTRIBUTE_SIZE];
    return strncmp(read_attribute(folder, name, text, sizeof text), start, strlen(start)) == 0;
}

static struct pcie_link read_link(int device, const char *speed, const char *width)
{
    char text[ATTRIBUTE_SIZE];
    struct pcie_link link;
    link.gigatransfers = strtod(read_attribute(device, speed, text, sizeof text), NULL);
    link.lanes = strtod(read_attribute(device, width, text, sizeof text), NULL);
    return link.lanes < UNKNOWN_LANES ? link : (struct pcie_link){0};
}

static double nominal_bytes_per_s(struct pcie_link link)
{
    const double payload = link.gigatransfers >= FIRST_DENSE_RATE ? 128.0 / 130 : 8.0 / 10;
    return link.gigatransfers * GIGA * link.lanes * payload / CHAR_BIT;
}

static void read_device(struct machine *machine, int device, const char *address)
{
    if (!attribute_starts(device, "vendor", NVIDIA_VENDOR) ||
        !attribute_starts(device, "class", DISPLAY_CLASS))
        return;
    machine->gpus++;
    const struct pcie_link link = read_link(device, "current_link_speed", "current_link_width");
    if (nominal_bytes_per_s(link) <= nominal_bytes_per_s(machine->link))
        return;
    machine->link = link;
    machine->best_link = read_link(device, "max_link_speed", "max_link_width");
    snprintf(machine->address, sizeof machine->address, "%.*s", PCI_ADDRESS_SIZE - 1, address);
}

static const char *under(const char *root, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s%s", root, name);
    return path;
}

struct machine machine_read(const char *root)
{
    struct machine machine = {0};
    char path[PATH_MAX];
    read_attribute(AT_FDCWD, under(root, "/sys/module/nvidia/version", path),
                   machine.driver_version, sizeof machine.driver_version);
    machine.uvm_loaded = access(under(root, "/sys/module/nvidia_uvm", path), F_OK) == 0;
    machine.has_nodes = access(under(root, "/dev/nvidiactl", path), F_OK) == 0 &&
                        access(under(root, "/dev/nvidia-uvm", path), F_OK) == 0;

    DIR *devices = opendir(under(root, "/sys/bus/pci/devices", path));
    if (!devices)
        return machine;
    for (const struct dirent *entry; (entry = readdir(devices));) {
        const int device = openat(dirfd(devices), entry->d_name, O_PATH | O_CLOEXEC);
        if (device < 0)
            continue;
        read_device(&machine, device, entry->d_name);
        close(device);
    }
    closedir(devices);
    return machine;
}

struct finding doctor_check_driver(const struct machine *machine, const char *backend)
{
    const char *version = machine->driver_version;
    /* Trust what the daemon reports: a client in a container may not see the GPU that it uses. */
    if (backend && strcmp(backend, "cuda") == 0)
        return finding_make(VERDICT_OK, NULL, "gpuimgd uses the GPU%s%s",
                            *version ? ", with driver " : "", version);
    if (!machine->gpus && !*version)
        return finding_make(VERDICT_WARNING, "for speed, run gpuimgd on a machine with one",
                            "no NVIDIA GPU is visible here, so jobs run on the CPU");
    if (!*version)
        return finding_make(VERDICT_WARNING,
                            "install NVIDIA's driver and reboot; under Secure Boot, enrol its key",
                            "there is an NVIDIA GPU, but the module nvidia is not loaded");
    if (!machine->uvm_loaded || !machine->has_nodes)
        return finding_make(VERDICT_WARNING,
                            "install nvidia-modprobe and run 'sudo systemctl restart gpuimg-nvidia "
                            "gpuimgd'; in a container, pass --gpus",
                            "driver %s is loaded, but %s", version,
                            machine->uvm_loaded ? "/dev/nvidiactl or /dev/nvidia-uvm is missing"
                                                : "the module nvidia-uvm is not");
    if (!backend)
        return finding_make(VERDICT_OK, NULL, "driver %s is loaded", version);
    return finding_make(
        VERDICT_WARNING,
        "set 'backend = cuda' in gpuimgd.conf and restart gpuimgd; it then uses the "
        "GPU or logs why it cannot",
        "driver %s is loaded, but gpuimgd runs its jobs on the CPU", version);
}

struct finding doctor_check_link(const struct machine *machine, double bytes_per_s)
{
    const struct pcie_link link = machine->link, best = machine->best_link;
    const double nominal = nominal_bytes_per_s(link);
    if (nominal <= 0)
        return finding_make(VERDICT_OK, NULL,
                            "%.1f GB/s each way; sysfs does not describe the link",
                            bytes_per_s / GIGA);

    const struct finding measured =
        finding_make(VERDICT_OK, NULL, "%.1f GB/s each way, %.0f%% of the %g GT/s x%g link of %s",
                     bytes_per_s / GIGA, 100 * bytes_per_s / nominal, link.gigatransfers,
                     link.lanes, machine->address);
    if (nominal < nominal_bytes_per_s(best))
        return finding_make(VERDICT_WARNING,
                            "move the card to a wider or newer slot, reseat it, or check the "
                            "firmware's PCIe settings",
                            "%s, which could run at %g GT/s x%g", measured.text, best.gigatransfers,
                            best.lanes);
    if (bytes_per_s < LEAST_SHARE * nominal)
        return finding_make(VERDICT_WARNING,
                            "look for other work with 'gpuimgctl top' and nvidia-smi; with several "
                            "processors, run clients on the GPU's NUMA node ('nvidia-smi topo -m')",
                            "only %s", measured.text);
    return measured;
}
