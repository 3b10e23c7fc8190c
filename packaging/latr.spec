# SPDX-License-Identifier: GPL-2.0
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
# The libraries are for LD_PRELOAD. No other package may come to depend on them.
%global __provides_exclude_from ^%{_prefix}/lib/latr/

Name:           latr
Version:        0.3.0
Release:        1%{?dist}
Summary:        Lazy TLB shootdowns for unmodified kernels
License:        GPL-2.0-only
Source0:        latr-%{version}.tar.gz
ExclusiveArch:  x86_64
BuildRequires:  gcc
BuildRequires:  json-c-devel
BuildRequires:  kmod-devel
BuildRequires:  make
BuildRequires:  systemd-rpm-macros

%description
latr is a kernel module that avoids the interrupts which Linux sends to other
CPUs when a multi-threaded program frees memory.

%package dkms
Summary:        Lazy TLB shootdowns: the kernel module, for DKMS
BuildArch:      noarch
Requires:       binutils
Requires:       dkms
Requires:       gcc
Requires:       make
Requires(posttrans): dkms
Requires(preun): dkms
Recommends:     latr-tools

%description dkms
The source of the latr module. DKMS builds it for each kernel within the range
that latr supports, and skips all others.

%package tools
Summary:        Lazy TLB shootdowns: latrctl, the service and libraries
Requires:       kmod
Recommends:     bpftrace
Recommends:     latr-dkms
Suggests:       qemu-kvm-core

%description tools
latrctl shows which processes cause TLB shootdowns, checks whether latr can work
on a machine, measures what it gains, and switches it on and off.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build tools

%install
make install-tools install-source DESTDIR=%{buildroot} PREFIX=%{_prefix} UNITDIR=%{_unitdir}
# rpm strips, and finds the dependencies of, only libraries that are executable.
chmod +x %{buildroot}%{_prefix}/lib/latr/*.so

%preun dkms
if [ "$1" -eq 0 ] && [ -d /sys/module/latr ]; then
    rmmod latr || :
fi
dkms remove latr/%{version} --all || :

# After the old package's preun, which removes this very version if only the release differs.
%posttrans dkms
dkms add latr/%{version} || :
for build in /lib/modules/*/build; do
    [ ! -e "$build/Makefile" ] || dkms install latr/%{version} -k "$(basename "${build%/build}")" || :
done
[ ! -d /run/systemd/system ] || systemctl try-restart latr.service 2>/dev/null || :

%post tools
%{?systemd_post:%systemd_post latr.service}

%preun tools
%{?systemd_preun:%systemd_preun latr.service}

%postun tools
%{?systemd_postun:%systemd_postun latr.service}

%files dkms
%license LICENSE
%{_prefix}/src/latr-%{version}

%files tools
%license LICENSE
%doc README.md CHANGELOG.md docs
%config(noreplace) /etc/latr.conf
%{_bindir}/latrctl
%{_includedir}/fpr.h
%{_prefix}/lib/latr
%{_unitdir}/latr.service
%{_datadir}/bash-completion/completions/latrctl
%{_datadir}/latr
%{_mandir}/man8/latrctl.8*

%changelog
* Sat Jan 02 2027 The latr maintainers <latr@example.org> - 0.3.0-1
- CHANGELOG.md has the changes and the upgrade steps.

* Thu Dec 31 2026 The latr maintainers <latr@example.org> - 0.2.0-1
- CHANGELOG.md has the changes and the upgrade steps.

* Fri Dec 25 2026 The latr maintainers <latr@example.org> - 0.1.0-1
- First package.
